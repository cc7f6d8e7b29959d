/* Running another program, with no input, for what it prints. */
#pragma once

#include "base/clock.h"
#include "base/error.h"

enum { CAPTURE_SIZE = 4096 };

struct capture {
    char output[CAPTURE_SIZE], errors[CAPTURE_SIZE]; /* their beginnings; hostile bytes */
    int wait_status;
    usec_t wall;
};

/* `arguments` starts with the program's path. Fails if the program cannot be started, or has to
 * be killed because it is not done within `patience`. */
int capture_run(struct capture *capture, char *const *arguments, usec_t patience,
                struct error *error);
