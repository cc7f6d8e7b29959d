/* Running another program. To run a function in a child process, see jobs.h. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

#include "base/clock.h"
#include "base/error.h"

struct subprocess {
    char *const *arguments;
    const char *path;         /* NULL: arguments[0], which is looked up on PATH */
    char *const *environment; /* NULL: ours */

    int streams[3];   /* the descriptors for its stdin, stdout and stderr; 0 means /dev/null */
    bool keeps_input; /* its stdin is ours, whatever streams[0] says */
    const int *kept;  /* descriptors that it inherits under their own numbers */
    size_t kept_count;

    /* A detached program has its own session, default signal actions, and only the descriptors
     * above. Any other program is part of our job, and gets SIGTERM if we die. */
    bool is_detached;
    bool blocks_signals; /* it starts with all signals blocked, and gets SIGKILL if we die */

    /* Runs last before the exec, in a child that shares our memory, so it must not allocate.
     * Returns -1 with errno. May be NULL. */
    int (*prepare)(const void *context);
    const void *context;
};

/* Returns the pid once the program has been executed, or -1 with errno. Safe in threads. */
pid_t subprocess_start(const struct subprocess *process);

/* Reaps the child and returns its status as shell_status() gives it. At `deadline`, which may be
 * NEVER, it kills the child's process group or else the child, and returns -1 with ETIMEDOUT. */
int subprocess_wait(pid_t child, usec_t deadline);

/* The exit code in a wait status, or 128 plus the signal. */
int shell_status(int wait_status);

/* The output is untrusted. Both texts end in a NUL. */
struct capture {
    char *output;
    size_t length;
    char errors[4096]; /* the start of its stderr, unless streams[2] was set */
    int status;        /* as shell_status() gives it */
    usec_t wall;
};

/* Runs a program to its end, and fills a `capture` that is zeroed or has been used before. Fails,
 * and kills the program, if it prints more than `limit` bytes or outlasts `timeout`, which may be
 * NEVER. A status other than 0 is no failure. */
int subprocess_capture(struct subprocess process, size_t limit, usec_t timeout,
                       struct capture *capture, struct error *error);
void capture_free(struct capture *capture);
