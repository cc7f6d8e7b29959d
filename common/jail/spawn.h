/* Starting the program. */
#pragma once

#include "jail/jail.h"

/* In init: returns the program's pid once it has been executed. `terminal` is the session's,
 * or -1. A failure to execute gives status 126 or 127. */
pid_t spawn_program(const struct jail_plan *plan, int terminal, struct error *error);
