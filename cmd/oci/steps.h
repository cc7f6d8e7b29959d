/* What sbx-oci and the process that it is setting up say to each other. */
#pragma once

#include <sys/types.h>

#include "base/error.h"

enum step {
    STEP_END,      /* the other side has closed, or has executed its program */
    STEP_FAILED,   /* with an error */
    STEP_BORN,     /* from a process in between: the pid of the one that it has started */
    STEP_GO,       /* to the process, with its pid as we see it */
    STEP_SOURCE,   /* to the process: that of a bind, if it could be opened */
    STEP_MOUNTED,  /* it waits for the hooks that run outside */
    STEP_TERMINAL, /* with the master */
    STEP_READY,
};

void step_send(int channel, enum step step, pid_t pid, int fd);

/* Tells the other side, and exits with the error's status. */
_Noreturn void step_fail(int channel, const struct error *error);

/* Waits for that step. `pid` and `fd` may be NULL. */
int step_expect(int channel, enum step step, pid_t *pid, int *fd, struct error *error);
