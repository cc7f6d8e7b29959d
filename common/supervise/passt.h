/* passt, which turns the frames of --net nat into the host's socket calls. It confines itself, and
 * exits when its socket closes. */
#pragma once

#include <sys/types.h>

#include "base/error.h"
#include "engine/guest/log.h"

struct passt {
    pid_t pid;
    int socket;
    struct log messages;
};

#define PASST_NONE                                                                                 \
    {                                                                                              \
        .socket = -1, .messages.fd = -1                                                            \
    }

/* Returns once passt answers packet_ask_router(). */
int passt_start(struct passt *passt, struct error *error);

/* Appends the last line that passt printed to the error. Returns -1. */
int passt_add_last_message(struct passt *passt, struct error *error);

void passt_end(struct passt *passt);
