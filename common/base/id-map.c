#include "base/id-map.h"

#include <fcntl.h>
#include <stdlib.h>

#include "base/file.h"
#include "base/proc.h"

static const char *const files[] = {[USER_IDS] = "uid_map", [GROUP_IDS] = "gid_map"};

char *id_map_read(enum id_kind kind)
{
    AUTO_FREE char *path = proc_path(0, files[kind]);

    return read_file(AT_FDCWD, path, 1 << 16, NULL);
}

bool id_map_next(const char **map, struct id_range *range)
{
    char *end;

    range->inside = strtoul(*map, &end, 10);
    range->outside = strtoul(end, &end, 10);
    range->count = strtoul(end, &end, 10);
    *map = end;
    return range->count > 0;
}

char *id_map_same(enum id_kind kind)
{
    AUTO_FREE char *ours = id_map_read(kind);
    char *map = ours ? xstrdup("") : NULL;
    struct id_range range;

    for (const char *next = ours; next && id_map_next(&next, &range);) {
        AUTO_FREE char *before = map;

        map = xasprintf("%s%lu %lu %lu\n", before, range.inside, range.inside, range.count);
    }
    return map;
}

int id_map_write(pid_t process, enum id_kind kind, const char *map)
{
    AUTO_FREE char *path = proc_path(process, files[kind]);

    return map ? write_file(AT_FDCWD, path, "%s", map) : -1;
}

int id_map_deny_setgroups(pid_t process)
{
    AUTO_FREE char *path = proc_path(process, "setgroups");

    return write_file(AT_FDCWD, path, "deny");
}

int id_map_single(pid_t process, uid_t uid, uid_t outside_uid, gid_t gid, gid_t outside_gid)
{
    AUTO_FREE char *uids = xasprintf("%u %u 1\n", uid, outside_uid);
    AUTO_FREE char *gids = xasprintf("%u %u 1\n", gid, outside_gid);

    if (id_map_deny_setgroups(process) < 0 || id_map_write(process, USER_IDS, uids) < 0)
        return -1;
    return id_map_write(process, GROUP_IDS, gids);
}
