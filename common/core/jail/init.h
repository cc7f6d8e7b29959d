/* PID 1 of a sandbox. */
#pragma once

#include "core/jail/jail.h"

/* Builds the jail, then runs the service loop of service.h. */
_Noreturn void init_main(struct jail_plan *plan, int socket, bool in_cgroup);
