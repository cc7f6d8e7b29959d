#include "core/jail/cgroups.h"

#include "base/file.h"

int jail_cgroups_join(const struct jail_cgroups *cgroups, bool cloned_into, struct error *error)
{
    for (const struct jail_cgroup *group = cgroups->items; group < cgroups->items + cgroups->count;
         group++)
        if (!(group->is_unified && cloned_into) && write_all(group->members, "0", 1) < 0)
            return fail_errno(error, "cannot join the cgroup '%s'", group->path);
    return 0;
}
