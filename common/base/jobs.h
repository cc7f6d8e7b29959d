/* Running a function in a child process, for work that must not change the state of the tool's own
 * process. To run another program, see subprocess.h. */
#pragma once

#include <sys/types.h>

#include "base/error.h"

/* The process name of a runner's helpers, so that none is mistaken for the sandbox's init. */
#define HELPER_TITLE "sbx-helper"

/* Zeroed memory that children write their results to. munmap() frees it. */
void *jobs_share(size_t size);

/* Like fork(), but the child has no signal blocked, and gets SIGTERM when its parent dies. */
pid_t jobs_fork(void);

/* In a new child: sets `number` as the parent-death signal, and exits if `parent` is dead. */
void jobs_follow_parent(pid_t parent, int number);

/* Calls `work` in a child that `start` forks, and returns its result and its error. If the child
 * dies, that is an error which names it by `title`. */
int job_run(pid_t (*start)(void), const char *title,
            int (*work)(void *context, struct error *error), void *context, struct error *error);

/* Calls `work` with each index below `count`, in parallel children, and waits for them all. A child
 * may die or never start, so its result must read as a failure until the child has written it. */
void jobs_run(size_t count, void (*work)(size_t index, void *context), void *context);
