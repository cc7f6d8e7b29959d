/* The one place where privileges are given up. */
#pragma once

#include "core/jail/jail.h"

/* For a process that has the sandbox's ids and view: irreversibly drops all but the identity's
 * capabilities, makes the process non-dumpable, and applies Landlock and the plan's filter. */
int privileges_drop(const struct jail_plan *plan, struct error *error);

/* If the plan `diverts`, the fix-up thread needs CAP_SYS_PTRACE to get the socket of a process with
 * another uid. So that one stays permitted until the thread has started, and init then calls this.
 */
int privileges_finish(const struct jail_plan *plan, struct error *error);
