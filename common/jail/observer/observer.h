/* Observers: parts of init that look at the system calls of the sandbox.
 *
 *   mender.c    for --cow: a thread that some calls stop at, by seccomp's user notification
 *   mend.c      does there first what a rootless overlay cannot
 *   replace.c   by replacing a file or a folder
 *   tracer.c    for --explain: a process that sees every call end, by ptrace
 *   witness.c   tells the supervisor of those that failed
 *   call.c      a call's paths, read from the caller
 *
 * Both are as confined as the program, so misleading them gives it nothing. And they decide
 * nothing: every call goes on as it was made. */
#pragma once

#include "jail/jail.h"

/* How many tasks they add to the jail. */
static inline unsigned observer_tasks(const struct jail_plan *plan)
{
    return view_has_copies(plan->view) + (plan->notes != 0);
}

/* For a view with copies, once init is confined. Returns a descriptor that must stay open. */
int mender_start(const struct jail_plan *plan, struct error *error);

/* Returns once no replacement is half done. */
void mender_await(void);

/* For a plan with `notes`. Returns the socket for tracer_invite(). */
int tracer_start(const struct jail_plan *plan, struct error *error);

/* In the program's process, before it executes. */
void tracer_invite(int socket);

/* When the program has exited: tells the supervisor if the tracer did not last so long. */
void tracer_check(const struct jail_plan *plan);
