/* Starting the program. */
#pragma once

#include "jail/jail.h"

/* In init, once it leads its session: makes a process group for the program to join, or returns
 * 0 if it is to lead its own. A command in a script leads none, and so may call setsid(). */
pid_t spawn_group(const struct jail_plan *plan);

/* In init: returns the program's pid once it has been executed. `terminal` is the session's,
 * or -1. A failure to execute gives status 126 or 127. */
pid_t spawn_program(const struct jail_plan *plan, int terminal, pid_t group, struct error *error);
