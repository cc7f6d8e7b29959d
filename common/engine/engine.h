/* An engine runs the command inside the jail. Code outside an engine's folder reaches it
 * only through this table, and never asks which tier is running. */
#pragma once

#include "jail/jail.h"

enum verdict {
    VERDICT_EXITED,
    VERDICT_SIGNALED,
    VERDICT_KILLED,
    VERDICT_TIMEOUT,
    VERDICT_CPU_TIME,
    VERDICT_MEMORY,
    VERDICT_OUTPUT,
    VERDICT_ERROR,
};

/* How the command ended. */
struct ending {
    enum verdict verdict;
    int exit_code; /* for VERDICT_EXITED */
    int signal;    /* that ended it, or 0 */
};

struct engine {
    const char *tier;

    /* Whether the current folder and the toolchains show without a grant. */
    bool implicit_grants;

    /* Its system call filter, for each enum filter_guard. */
    const struct sock_fprog *filters;

    /* Adds the files that the engine itself needs. May be NULL. */
    int (*furnish)(const struct policy *policy, struct view *view, struct error *error);

    /* Sets the path and the arguments to execute. `launch` holds the command's environment. */
    int (*prepare)(const struct policy *policy, const struct view *view, struct launch *launch,
                   struct error *error);

    /* What the wait status of that process says about the command. */
    struct ending (*conclude)(int wait_status);
};
