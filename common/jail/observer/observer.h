/* The observer: a thread of init's that some system calls of the sandbox stop at, by seccomp's
 * user notification.
 *
 *   observer.c   the thread
 *   filter.c     which calls stop
 *   call.c       their paths, read from the caller
 *   mend.c       for --cow: does first what a rootless overlay cannot
 *   witness.c    for --explain: tells the supervisor what is going to fail
 *
 * It is as confined as the program, so being misled gives the program nothing. And it decides
 * nothing: a call that the jail's filter allows goes on as it was made, and any other fails. */
#pragma once

#include "jail/jail.h"

/* Whether the jail needs one. It counts as a task. */
bool observer_is_needed(const struct jail_plan *plan);

/* In place of loading the plan's filter. Returns a descriptor that must stay open. */
int observer_start(const struct jail_plan *plan, struct error *error);
