/* PID 1 of a sandbox. */
#pragma once

#include "core/jail/jail.h"

/* Builds the jail, then serves. */
_Noreturn void init_main(struct jail_plan *plan, int socket, bool in_cgroup);
