/* The messages between sbx-oci and the process that it is setting up. */
#pragma once

#include <sys/types.h>

#include "base/error.h"

enum step {
    STEP_END,      /* the other side has closed, or has executed its program */
    STEP_FAILED,   /* with an error */
    STEP_FORKED,   /* from an intermediate process: the pid of the one that it forked */
    STEP_GO,       /* to the process, with its pid as sbx-oci sees it */
    STEP_SOURCE,   /* to the process: a bind's source, if it could be opened */
    STEP_MOUNTED,  /* the process waits for the hooks that run outside */
    STEP_TERMINAL, /* with the master */
    STEP_READY,
};

void step_send(int channel, enum step step, pid_t pid, int fd);

/* Sends STEP_FAILED, and exits with the error's status. */
_Noreturn void step_fail(int channel, const struct error *error);

/* Waits for that step. `pid` and `fd` may be NULL. */
int step_expect(int channel, enum step step, pid_t *pid, int *fd, struct error *error);
