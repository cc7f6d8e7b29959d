/* Explaining why no cgroup can enforce a limit, with a command that fixes the cause. */
#pragma once

#include "cgroup/unified.h"

/* `limit` is one of the `needed` controllers. The remedy covers as many of those as it can. */
void explain_missing(enum cgroup_limit limit, unsigned needed,
                     const struct cgroup_place places[CONTROLLER_COUNT],
                     const struct unified_parent *parent, struct error *why);
