/* The one place where privileges are given up. */
#pragma once

#include "core/jail/jail.h"

/* For a process that has the sandbox's ids and view: irreversibly drops all but the identity's
 * capabilities, makes the process non-dumpable, and applies Landlock and the plan's filter. */
int privileges_drop(const struct jail_plan *plan, struct error *error);
