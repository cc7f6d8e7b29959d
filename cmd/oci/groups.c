#include "cmd/oci/groups.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/file.h"
#include "base/path.h"
#include "base/tree.h"
#include "cgroup/leaf.h"
#include "cgroup/members.h"
#include "cgroup/systemd.h"
#include "cgroup/unified.h"
#include "state/record.h"

/* systemd rewrites a scope's limits, but not those of a child cgroup of a delegated scope. */
#define SCOPE_LEAF "container"

const struct cgroup_place *groups_find(const struct groups *groups, const char *controller)
{
    const struct cgroup_place *unified = NULL;

    for (size_t i = 0; i < groups->all.count; i++) {
        const struct hierarchy *group = &groups->all.items[i];

        if (controller && has_word(group->controllers, controller))
            return &group->place;
        if (group->place.unified)
            unified = &group->place;
    }
    return unified;
}

const char *groups_freezer(const struct groups *groups)
{
    const struct cgroup_place *place = groups_find(groups, "freezer");

    return place ? place->folder : NULL;
}

/* The caller's own cgroup, which on v2 must be emptied before its children can have limits. */
static const char *parent_for(const struct cgroup_place *own, bool limited, struct error *error)
{
    const unsigned wanted = BIT(CGROUP_LIMIT_COUNT) - 1;
    struct unified_parent parent = {0};
    char id[SANDBOX_ID_LENGTH + 1];

    if (!limited)
        return own->folder;
    if (sandbox_id_make(id, error) < 0)
        return NULL;
    unified_find_parent(&(struct cgroup_request){.id = id, .insist = true}, own, wanted,
                        wanted & ~BIT(CGROUP_IO), &parent);
    return parent.folder ?: own->folder;
}

int groups_plan(struct groups *groups, const char *path, const char *id, bool limited,
                struct error *error)
{
    AUTO_FREE char *name =
        path ? path_join("/", path) : xasprintf("/sbx-oci-%.200s-%d", id, getpid());
    AUTO_FREE char *closed = xasprintf("%s/", name);
    bool absolute = path && *path == '/';

    if (strstr(closed, "/../") || streq(name, "/"))
        return fail(error, "the cgroupsPath '%s' must name a cgroup, without '..'", path);
    groups->all = find_hierarchies(0);
    groups->optional |= !path;
    for (size_t i = 0; i < groups->all.count; i++) {
        struct cgroup_place *place = &groups->all.items[i].place;
        bool only_v2 = place->unified && groups->all.count == 1;
        const char *parent = absolute ? place->mount : parent_for(place, limited && only_v2, error);

        if (!parent)
            return -1;
        place->folder = path_join(parent, name + 1);
    }
    if (!groups->all.count && !groups->optional)
        return fail(error, "cannot honour the cgroupsPath: no cgroups are mounted");
    return 0;
}

/* Rootless Podman is uid 0 only in its user namespace, and must use the user's manager. */
static uid_t choose_manager(void)
{
    struct stat status;

    if (stat("/run/systemd/private", &status) == 0 && status.st_uid == geteuid())
        return 0;
    return (uid_t)uid_outside();
}

/* systemd makes the scope only in the hierarchies that it knows. */
static int follow_scope(struct groups *groups, const struct scope *scope, struct error *error)
{
    const char *path = NULL;

    groups->all = find_hierarchies(scope->pid);
    for (size_t i = 0; i < groups->all.count; i++) {
        const struct cgroup_place *place = &groups->all.items[i].place;

        if (streq(path_name(place->folder), scope->unit))
            path = path_under(place->folder, place->mount);
    }
    if (!path) {
        groups->all.count = 0;
        return fail(error, "systemd has started %s, but no cgroup shows it", scope->unit);
    }
    for (size_t i = 0; i < groups->all.count; i++) {
        struct cgroup_place *place = &groups->all.items[i].place;

        place->folder = xasprintf("%s/%s/" SCOPE_LEAF, place->mount, path);
    }
    groups->scoped = true;
    return 0;
}

int groups_plan_scope(struct groups *groups, const char *path, const char *id, pid_t pid,
                      struct error *error)
{
    AUTO_FREE char *usual = xasprintf(":sbx-oci:%s", id);
    AUTO(strings_free) struct strings parts = strings_split(path ?: usual, ':');

    if (parts.count != 3 || !*parts.items[2])
        return fail(error, "with --systemd-cgroup, the cgroupsPath '%s' must be SLICE:PREFIX:NAME",
                    path);
    AUTO_FREE char *unit =
        xasprintf("%s%s%s.scope", parts.items[1], *parts.items[1] ? "-" : "", parts.items[2]);
    struct scope scope = {unit, parts.items[0], choose_manager(), pid, .boundless = true};

    if (!*scope.slice)
        scope.slice = scope.manager ? "user.slice" : "system.slice";
    return systemd_start_scope(&scope, error) < 0 ? -1 : follow_scope(groups, &scope, error);
}

/* A new v1 cpuset has no CPUs and no memory nodes, so no process can join it. */
static int inherit_cpuset(const char *folder, const char *file)
{
    AUTO_FREE char *own = read_control(folder, file);
    AUTO_FREE char *parent = path_parent(folder);

    if (!own || *own != '\n')
        return own ? 0 : -1;
    AUTO_FREE char *above = inherit_cpuset(parent, file) < 0 ? NULL : read_control(parent, file);

    return above ? write_control(folder, file, above) : -1;
}

static int make_group(const struct hierarchy *group, struct error *error)
{
    const char *folder = group->place.folder;

    if (mkdir(folder, 0755) < 0 && make_folders(folder, 0755) < 0)
        return fail_errno(error, "cannot make the cgroup '%s'", folder);
    if (has_word(group->controllers, "cpuset") &&
        (inherit_cpuset(folder, "cpuset.cpus") < 0 || inherit_cpuset(folder, "cpuset.mems") < 0))
        return fail_errno(error, "cannot fill the cpuset '%s'", folder);
    return 0;
}

int groups_check_free(const struct groups *groups, struct error *error)
{
    int found = 0;

    for (size_t i = 0; i < groups->all.count; i++) {
        const char *folder = groups->all.items[i].place.folder;

        if (access(folder, F_OK) < 0)
            continue;
        AUTO(strings_free) struct strings members = members_list(folder);

        if (members.count || members_frozen(folder))
            return fail(error, "the cgroup '%s' is %s", folder,
                        members.count ? "in use" : "frozen");
        found = 1;
    }
    return found;
}

int groups_make(struct groups *groups, struct error *error)
{
    size_t planned = groups->all.count;

    groups->all.count = 0;
    for (size_t i = 0; i < planned; i++) {
        if (make_group(&groups->all.items[i], error) == 0)
            groups->all.items[groups->all.count++] = groups->all.items[i];
        else if (!groups->optional ||
                 (error->number != EACCES && error->number != EPERM && error->number != EROFS))
            return -1;
    }
    return 0;
}

/* Stops at a parent that has processes, since its children could then hold only threads. */
static void enable_above(const char *folder, const char *controller)
{
    AUTO_FREE char *present = read_control(folder, "cgroup.controllers");
    AUTO_FREE char *parent = path_parent(folder);
    AUTO_FREE char *request = xasprintf("+%s", controller);

    if (!present || has_word(present, controller) || !has_control(parent, "cgroup.controllers"))
        return;
    AUTO_FREE char *members =
        has_control(parent, "cgroup.type") ? read_control(parent, "cgroup.procs") : NULL;

    if (members && *members)
        return;
    enable_above(parent, controller);
    write_control(parent, "cgroup.subtree_control", request);
}

void groups_enable(const struct groups *groups, const char *controller)
{
    const struct cgroup_place *place = groups_find(groups, NULL);

    if (place)
        enable_above(place->folder, controller);
}

void groups_enable_usual(const struct groups *groups)
{
    static const char *const counted[] = {"cpu", "memory", "pids", "io"};

    for (size_t i = 0; groups->all.count == 1 && i < COUNT(counted); i++)
        groups_enable(groups, counted[i]);
}

/* On v1 a thread that moves itself through `tasks` avoids a global lock. */
int groups_join(const struct groups *groups, pid_t pid, bool cloned_into, struct error *error)
{
    AUTO_FREE char *number = xasprintf("%d", pid);

    for (size_t i = 0; i < groups->all.count; i++) {
        const struct cgroup_place *place = &groups->all.items[i].place;

        if (!(place->unified && cloned_into) &&
            write_control(place->folder, place->unified ? "cgroup.procs" : "tasks", number) < 0)
            return fail_errno(error, "cannot join the cgroup '%s'", place->folder);
    }
    return 0;
}

static int remove_if_leaf(const struct tree_entry *entry, unsigned char type, void *context)
{
    (void)context;
    if (entry->depth && type != DT_DIR)
        return TREE_SKIP;
    return unlinkat(entry->folder, entry->name, AT_REMOVEDIR) < 0 && errno == EBUSY ? TREE_DESCEND
                                                                                    : TREE_SKIP;
}

static int remove_emptied(const struct tree_entry *entry, int number, void *context)
{
    (void)number, (void)context;
    unlinkat(entry->folder, entry->name, AT_REMOVEDIR);
    return 0;
}

static void remove_tree(const char *folder)
{
    tree_walk(AT_FDCWD, folder,
              &(struct tree_visitor){UINT_MAX, remove_if_leaf, remove_emptied, NULL});
}

/* Waits for systemd to remove an empty scope, since only then is its name free again. */
static void tidy_parent(const struct groups *groups, const struct cgroup_place *place)
{
    AUTO_FREE char *parent = path_parent(place->folder);
    usec_t pause = 0;

    if (groups->scoped && !place->unified)
        rmdir(parent);
    else if (groups->scoped)
        while (access(parent, F_OK) == 0 && back_off(&pause))
            continue;
    else if (place->unified && has_control(parent, LEAF_NAME))
        leaf_close(parent, true);
}

int groups_remove(const struct groups *groups, struct error *error)
{
    for (size_t i = 0; i < groups->all.count; i++) {
        const char *folder = groups->all.items[i].place.folder;

        /* Test for existence: a cgroup that was never made may be on a read-only mount. */
        for (usec_t pause = 0; remove_tree(folder), has_control(folder, ".");)
            if (!back_off(&pause))
                return fail(error, "cannot remove the cgroup '%s', which is in use", folder);
    }
    for (size_t i = 0; i < groups->all.count; i++)
        tidy_parent(groups, &groups->all.items[i].place);
    return 0;
}
