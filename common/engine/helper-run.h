/* Running a helper's jail to its end, while an engine plans its own. */
#pragma once

#include "core/jail/jail.h"

/* `plan` is from jail_plan_helper(), with a `serve` that ends in service_end() or service_fail().
 * Returns once all of the jail's processes are gone. Signals are not blocked meanwhile: if one ends
 * the caller, the jail dies with it. */
int helper_run(struct jail_plan *plan, struct error *error);
