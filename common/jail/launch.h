/* What a jail runs, and the process state that goes with it. */
#pragma once

#include <signal.h>
#include <sys/resource.h>

#include "base/strings.h"

struct service;

struct launch {
    /* Without a slash in it, `path` is looked up on the PATH in `environment`. */
    char *path;
    char **arguments;
    struct strings environment;

    /* For a command that is no process of the jail. Init calls this in place of executing it,
     * and exits when it returns. See service.h. */
    void (*serve)(struct service *service);
    void *context;
    int lent[2]; /* descriptors above 2 that stay open for `serve`, or 0 */
};

/* What the caller passed down and the supervisor had to change for itself. */
struct inherited {
    sigset_t blocked;
    bool ignores_children;
    struct rlimit files;
};
