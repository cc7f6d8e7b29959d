#include "cgroup/place.h"

#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/file.h"
#include "base/id-map.h"
#include "base/mounts.h"
#include "base/path.h"

enum { CONTROL_LIMIT = 64 << 20 };

const char *controller_name(int controller, bool unified)
{
    static const char *const names[CONTROLLER_COUNT] = {
        [CGROUP_MEMORY] = "memory", [CGROUP_CPUS] = "cpu",         [CGROUP_PIDS] = "pids",
        [CGROUP_IO] = "io",         [CGROUP_CPU_TIME] = "cpuacct",
    };

    return controller == CGROUP_IO && !unified ? "blkio" : names[controller];
}

bool has_word(const char *list, const char *word)
{
    while (*list) {
        size_t length = strcspn(list, ", \n");

        if (length == strlen(word) && memcmp(list, word, length) == 0)
            return true;
        list += length + (list[length] != '\0');
    }
    return false;
}

/* `controller` is NULL for v2. */
static bool mounts_hierarchy(const struct mount_entry *mount, const char *controller)
{
    if (!controller)
        return streq(mount->type, "cgroup2");
    return streq(mount->type, "cgroup") && has_word(mount->options, controller);
}

/* Later mounts cover earlier ones, so the search runs backwards. */
static void locate(struct cgroup_place *place, const char *controller, const char *path)
{
    const struct mount_table *mounts = host_mounts();

    free(place->folder);
    *place = (struct cgroup_place){.unified = !controller};
    for (size_t i = mounts ? mounts->count : 0; i-- > 0;) {
        const struct mount_entry *mount = &mounts->entries[i];
        const char *rest = path_under(path, mount->root);

        /* A path that starts with ".." lies outside our cgroup namespace. */
        if (!mounts_hierarchy(mount, controller) || !rest || path_under(rest, ".."))
            continue;

        AUTO_FREE char *folder = path_join(mount->point, rest);

        if (place->folder && !may_manage(folder, !controller))
            continue;
        free(place->folder);
        *place = (struct cgroup_place){take_pointer(&folder), mount->point, !controller};
        if (may_manage(place->folder, !controller))
            return;
    }
}

/* Each line is NUMBER:CONTROLLERS:PATH, and v2's names no controller. Returns the path. */
static const char *split_line(char *line, const char **controllers)
{
    strsep(&line, ":");
    *controllers = strsep(&line, ":");
    return line;
}

struct hierarchies find_hierarchies(pid_t pid)
{
    AUTO_FREE char *file = pid ? xasprintf("/proc/%d/cgroup", pid) : xstrdup("/proc/self/cgroup");
    AUTO_FREE char *text = read_file(AT_FDCWD, file, CONTROL_LIMIT, NULL);
    struct hierarchies all = {0};

    for (char *rest = text, *line; (line = strsep(&rest, "\n"));) {
        const char *controllers, *path = split_line(line, &controllers);
        AUTO_FREE char *first = path ? xstrndup(controllers, strcspn(controllers, ",")) : NULL;
        struct cgroup_place place = {0};

        if (path)
            locate(&place, *first ? first : NULL, path);
        if (!place.folder)
            continue;
        all.items = array_grow(all.items, all.count, sizeof(*all.items));
        all.items[all.count++] = (struct hierarchy){xstrdup(controllers), place};
    }
    return all;
}

void find_places(unsigned wanted, struct cgroup_place places[CONTROLLER_COUNT])
{
    AUTO_FREE char *text = read_file(AT_FDCWD, "/proc/self/cgroup", CONTROL_LIMIT, NULL);
    const char *unified = NULL;

    for (char *rest = text, *line; (line = strsep(&rest, "\n"));) {
        const char *controllers, *path = split_line(line, &controllers);

        if (path && !*controllers)
            unified = path;
        for (int i = 0; path && i < CONTROLLER_COUNT; i++) {
            if (wanted & BIT(i) && has_word(controllers, controller_name(i, false))) {
                locate(&places[i], controller_name(i, false), path);
                wanted &= ~BIT(i);
            }
        }
    }
    for (int i = 0; unified && i < CONTROLLER_COUNT; i++)
        if (wanted & BIT(i))
            locate(&places[i], NULL, unified);
}

char *read_control(const char *folder, const char *file)
{
    AUTO_FREE char *path = path_join(folder, file);

    return read_file(AT_FDCWD, path, CONTROL_LIMIT, NULL);
}

int write_control(const char *folder, const char *file, const char *text)
{
    AUTO_FREE char *path = path_join(folder, file);

    return write_file(AT_FDCWD, path, "%s", text);
}

static bool may_access(const char *folder, const char *file, int mode)
{
    AUTO_FREE char *path = path_join(folder, file);

    return faccessat(AT_FDCWD, path, mode, AT_EACCESS) == 0;
}

bool has_control(const char *folder, const char *file)
{
    return may_access(folder, file, F_OK);
}

unsigned listed_controllers(const char *folder, const char *file)
{
    AUTO_FREE char *list = read_control(folder, file);
    unsigned found = 0;

    for (int i = 0; list && i < CGROUP_LIMIT_COUNT; i++)
        if (has_word(list, controller_name(i, true)))
            found |= BIT(i);
    return found;
}

bool may_manage(const char *folder, bool unified)
{
    return may_access(folder, ".", W_OK) && (!unified || may_access(folder, "cgroup.procs", W_OK));
}

bool back_off(usec_t *last)
{
    *last = *last ? *last * 2 : MILLISECOND / 10;
    if (*last > SECOND)
        return false;

    struct timespec pause = to_timespec(*last);

    nanosleep(&pause, NULL);
    return true;
}

unsigned long uid_outside(void)
{
    uid_t uid = geteuid();
    AUTO_FREE char *map = uid ? NULL : id_map_read(USER_IDS);
    struct id_range range;

    for (const char *next = map; next && id_map_next(&next, &range);)
        if (range.inside == 0)
            return range.outside;
    return uid;
}
