/* The cgroups that a jail runs in. The supervisor has made them, and has set their limits. */
#pragma once

#include <stdbool.h>

#include "base/error.h"

struct jail_cgroups {
    struct jail_cgroup {
        const char *path;
        int members; /* writing "0" here joins the cgroup */
        bool is_unified;
    } items[8];
    size_t count;
    int unified_folder; /* for CLONE_INTO_CGROUP, or 0 */
    bool counts_tasks, limits_memory;
};

/* For a new, single-threaded child, still with the supervisor's ids: joins the v1 cgroups, and the
 * v2 cgroup unless the child was `cloned_into` it. */
int jail_cgroups_join(const struct jail_cgroups *cgroups, bool cloned_into, struct error *error);
