/* The one place where privileges are given up. */
#pragma once

#include "core/jail/jail.h"

/* For a process that has the sandbox's ids and sees its view: leaves it only the identity's
 * capabilities, for good, not dumpable, and behind Landlock and the plan's filter. */
int privileges_drop(const struct jail_plan *plan, struct error *error);
