/* passt, which turns the frames of --net nat into sockets of the host's. It confines itself, and
 * ends when its socket does. */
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

/* Returns once it answers. */
int passt_start(struct passt *passt, struct error *error);

/* Returns -1. */
int passt_add_last_words(struct passt *passt, struct error *error);

void passt_end(struct passt *passt);
