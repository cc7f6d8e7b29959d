/* Observers: parts of init that look at the system calls of the sandbox.
 *
 *   fixup.c           for --cow: a thread that some calls stop at, by seccomp's user notification
 *   locate.c          finds the file that such a call is about, in its overlay
 *   fixup-call.c      readies a file of the host's for its first change
 *   links.c           keeps its hard links together
 *   rename.c          readies a folder of the host's for a rename
 *   replace.c         the copying and moving for both
 *   freeze.c          stops every task meanwhile, by ptrace
 *   holders.c         moves their descriptors and current folders to the replacement
 *   inject.c          makes a system call in a stopped task
 *   tracer.c          for --explain: a process that sees every call end, by ptrace
 *   syscall-logger.c  tells the supervisor of those that failed
 *   call.c            a call's paths, read from the caller
 *
 * Both are as confined as the program, so misleading them gives it nothing. They allow nothing:
 * a call goes on as it was made, or fails. */
#pragma once

#include "core/jail/jail.h"

/* How many tasks they add to the jail. */
static inline unsigned observer_tasks(const struct jail_plan *plan)
{
    return view_has_copies(plan->view) + (plan->notes != 0);
}

/* For a view with copies, once init is confined. Returns the seccomp listener. The thread takes its
 * own copies of that and of the overlays' descriptors, so init can close them. */
int fixup_start(const struct jail_plan *plan, struct error *error);

/* Returns once no replacement is half done. */
void fixup_await(void);

/* For a plan with `notes`. Returns the socket for tracer_invite(). */
int tracer_start(const struct jail_plan *plan, struct error *error);

/* In the program's process, before it executes. */
void tracer_invite(int socket);

/* When the program has exited: tells the supervisor if the tracer did not last so long. */
void tracer_check(const struct jail_plan *plan);
