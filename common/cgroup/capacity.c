#include "cgroup/capacity.h"

#include <stdlib.h>
#include <sys/param.h>
#include <sys/sysinfo.h>

#include "base/host.h"
#include "base/path.h"
#include "cgroup/place.h"

#define MEBIBYTE (UINT64_C(1) << 20)
#define LARGEST_RESERVE (UINT64_C(8) << 30)

static uint64_t limit_around(const struct cgroup_place *place, const char *folder)
{
    AUTO_FREE char *text =
        read_control(folder, place->unified ? "memory.max" : "memory.limit_in_bytes");
    AUTO_FREE char *parent = path_parent(folder);

    if (!text)
        host_call_failed(folder);
    const uint64_t own = (text ? strtoull(text, NULL, 10) : 0) ?: UINT64_MAX;
    const uint64_t above = streq(folder, place->mount) || streq(folder, "/")
                               ? UINT64_MAX
                               : limit_around(place, parent);

    return MIN(own, above);
}

uint64_t default_memory_cap(void)
{
    struct cgroup_place places[CONTROLLER_COUNT] = {0};
    struct sysinfo host = {0};

    if (sysinfo(&host) < 0)
        host_call_failed("the host's memory");
    uint64_t all = (uint64_t)host.totalram * host.mem_unit;

    find_places(BIT(CGROUP_MEMORY), places);
    AUTO_FREE char *folder = places[CGROUP_MEMORY].folder;
    const uint64_t limit = folder ? limit_around(&places[CGROUP_MEMORY], folder) : UINT64_MAX;

    all = MIN(all, limit);
    return (all - MIN(all / 4, LARGEST_RESERVE)) / MEBIBYTE * MEBIBYTE;
}
