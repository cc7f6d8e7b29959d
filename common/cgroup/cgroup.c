#include "cgroup/cgroup.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "base/file.h"
#include "base/path.h"
#include "cgroup/leaf.h"
#include "cgroup/oom.h"
#include "cgroup/remedy.h"

struct cgroup {
    uint64_t limits[CGROUP_LIMIT_COUNT];
    unsigned needed, enforced;
    struct cgroup_place places[CONTROLLER_COUNT];
    struct unified_parent parent;

    /* One group for each hierarchy in use, in the order of `paths`. */
    struct strings paths;
    struct group groups[CONTROLLER_COUNT];
    struct group *holders[CONTROLLER_COUNT]; /* by controller; NULL where none is planned */

    struct error *failures[CGROUP_LIMIT_COUNT]; /* of limits that were planned */
    struct oom_watch oom;
};

/* Controllers that are mounted together share a group. */
static struct group *plan_group(struct cgroup *cgroup, const char *parent, const char *id,
                                bool unified)
{
    AUTO_FREE char *path = xasprintf("%s/sbx-%s", parent, id);
    struct group *group = &cgroup->groups[cgroup->paths.count];

    for (size_t i = 0; i < cgroup->paths.count; i++)
        if (streq(cgroup->groups[i].path, path))
            return &cgroup->groups[i];
    *group = (struct group){.path = path, .unified = unified, .folder = -1, .members = -1};
    strings_push(&cgroup->paths, take_pointer(&path));
    return group;
}

static void plan_unified(struct cgroup *cgroup, const struct cgroup_request *request,
                         unsigned wanted)
{
    struct unified_parent *parent = &cgroup->parent;

    unified_find_parent(request, &cgroup->places[__builtin_ctz(wanted)], wanted,
                        cgroup->needed & wanted, parent);
    for (int i = 0; i < CONTROLLER_COUNT; i++)
        if (wanted & parent->controllers & BIT(i))
            cgroup->holders[i] = plan_group(cgroup, parent->folder, request->id, true);
}

struct cgroup *cgroup_plan(const struct cgroup_request *request)
{
    unsigned needed = 0, unified = 0;

    for (int i = 0; i < CGROUP_LIMIT_COUNT; i++)
        if (request->limits[i])
            needed |= BIT(i);
    if (!needed && !request->accounting)
        return NULL;

    struct cgroup *cgroup = xcalloc(1, sizeof(*cgroup));

    memcpy(cgroup->limits, request->limits, sizeof(cgroup->limits));
    cgroup->needed = needed;
    cgroup->oom = OOM_WATCH_NONE;
    find_places(needed | (request->accounting ? BIT(CGROUP_MEMORY) | BIT(CGROUP_CPU_TIME) : 0),
                cgroup->places);
    for (int i = 0; i < CONTROLLER_COUNT; i++) {
        const struct cgroup_place *place = &cgroup->places[i];

        if (place->folder && place->unified)
            unified |= BIT(i);
        else if (place->folder && may_manage(place->folder, false))
            cgroup->holders[i] = plan_group(cgroup, place->folder, request->id, false);
    }
    if (unified)
        plan_unified(cgroup, request, unified);
    return cgroup;
}

const struct strings *cgroup_paths(const struct cgroup *cgroup)
{
    static const struct strings none;

    return cgroup ? &cgroup->paths : &none;
}

/* The kernel checks a move against the credentials that opened the file, so the supervisor opens
 * it. On v1 a thread that moves itself through `tasks` avoids a global lock. */
static int make_group(struct group *group, struct error *error)
{
    if (mkdir(group->path, 0755) < 0)
        return fail_errno(error, "cannot make the cgroup '%s'", group->path);
    group->folder = open(group->path, O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (group->folder >= 0)
        group->members =
            openat(group->folder, group->unified ? "cgroup.procs" : "tasks", O_WRONLY | O_CLOEXEC);
    if (group->members >= 0)
        return 0;
    fail_errno(error, "cannot open the cgroup '%s'", group->path);
    close_fd(&group->folder);
    rmdir(group->path);
    return -1;
}

static int set_up(struct cgroup *cgroup, int controller, struct error *error)
{
    struct group *group = cgroup->holders[controller];
    bool needed = cgroup->needed & BIT(controller);

    if (group->folder < 0 && make_group(group, error) < 0)
        return -1;
    if (controller == CGROUP_MEMORY && oom_open(&cgroup->oom, group, needed, error) < 0)
        return -1;
    return needed ? group_limit(group, controller, cgroup->limits[controller], error) : 0;
}

void cgroup_create(struct cgroup *cgroup)
{
    struct error error;

    for (int i = 0; cgroup && i < CONTROLLER_COUNT; i++) {
        if (!cgroup->holders[i])
            continue;
        if (set_up(cgroup, i, &error) == 0) {
            cgroup->enforced |= cgroup->needed & BIT(i);
        } else if (i < CGROUP_LIMIT_COUNT) {
            cgroup->failures[i] = xcalloc(1, sizeof(error));
            *cgroup->failures[i] = error;
        }
    }
}

bool cgroup_enforces(const struct cgroup *cgroup, enum cgroup_limit limit, struct error *why)
{
    if (cgroup && cgroup->enforced & BIT(limit))
        return true;
    if (!why)
        return false;
    if (!cgroup || !(cgroup->needed & BIT(limit)))
        fail(why, "no cgroup was asked for");
    else if (cgroup->failures[limit])
        *why = *cgroup->failures[limit];
    else
        explain_missing(limit, cgroup->needed, cgroup->places, &cgroup->parent, why);
    return false;
}

bool cgroup_is_made(const struct cgroup *cgroup, size_t index)
{
    return cgroup->groups[index].folder >= 0;
}

const char *cgroup_unified_path(const struct cgroup *cgroup)
{
    for (size_t i = 0; i < cgroup_paths(cgroup)->count; i++)
        if (cgroup->groups[i].unified && cgroup->groups[i].folder >= 0)
            return cgroup->paths.items[i];
    return NULL;
}

struct jail_cgroups cgroup_for_jail(const struct cgroup *cgroup)
{
    struct jail_cgroups cgroups = {.limits_memory = cgroup_enforces(cgroup, CGROUP_MEMORY, NULL)};

    _Static_assert(CONTROLLER_COUNT <= COUNT(cgroups.items), "a group for each controller");
    for (size_t i = 0; i < cgroup_paths(cgroup)->count; i++) {
        const struct group *group = &cgroup->groups[i];

        if (group->members < 0)
            continue;
        cgroups.items[cgroups.count++] =
            (struct jail_cgroup){group->path, group->members, group->unified};
        if (group->unified)
            cgroups.unified_folder = group->folder;
    }
    return cgroups;
}

int cgroup_oom_fd(const struct cgroup *cgroup, short *events)
{
    *events = 0;
    return cgroup ? oom_fd(&cgroup->oom, events) : -1;
}

bool cgroup_out_of_memory(struct cgroup *cgroup)
{
    return cgroup && oom_happened(&cgroup->oom);
}

struct cgroup_usage cgroup_measure(const struct cgroup *cgroup)
{
    const struct group *cpu = cgroup ? cgroup->holders[CGROUP_CPU_TIME] : NULL;
    const struct group *memory = cgroup ? cgroup->holders[CGROUP_MEMORY] : NULL;
    struct cgroup_usage usage = {0};

    usage.has_cpu = cpu && group_cpu_time(cpu, &usage.cpu);
    usage.has_peak_memory = memory && group_peak_memory(memory, &usage.peak_memory);
    return usage;
}

/* A process may count as a member for a moment after it has been reaped. */
static bool remove_folder(const char *path)
{
    usec_t pause = 0;

    while (rmdir(path) < 0 && errno != ENOENT)
        if (errno != EBUSY || !back_off(&pause))
            return false;
    return true;
}

bool cgroup_destroy(struct cgroup *cgroup)
{
    bool gone = true;

    if (!cgroup)
        return true;
    oom_close(&cgroup->oom);
    for (size_t i = 0; i < cgroup->paths.count; i++) {
        struct group *group = &cgroup->groups[i];

        if (group->folder < 0)
            continue;
        close_fd(&group->members);
        close_fd(&group->folder);
        gone &= remove_folder(group->path);
    }
    if (cgroup->parent.borrowed)
        leaf_close(cgroup->parent.folder, true);
    for (int i = 0; i < CONTROLLER_COUNT; i++)
        free(cgroup->places[i].folder);
    for (int i = 0; i < CGROUP_LIMIT_COUNT; i++)
        free(cgroup->failures[i]);
    free(cgroup->parent.folder);
    strings_free(&cgroup->paths);
    free(cgroup);
    return gone;
}

bool cgroup_remove_stale(const char *path, const char *id)
{
    const char *suffix = after_prefix(path_name(path), "sbx-");
    struct statfs status;

    if (*path != '/' || !suffix || !streq(suffix, id))
        return false;
    if (statfs(path, &status) < 0)
        return errno == ENOENT;
    if ((status.f_type != CGROUP_SUPER_MAGIC && status.f_type != CGROUP2_SUPER_MAGIC) ||
        !remove_folder(path))
        return false;

    AUTO_FREE char *parent = path_parent(path);

    if (status.f_type == CGROUP2_SUPER_MAGIC)
        leaf_close(parent, false);
    return true;
}
