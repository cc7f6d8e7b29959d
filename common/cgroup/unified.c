#include "cgroup/unified.h"

#include <stdlib.h>

#include "base/path.h"
#include "cgroup/leaf.h"
#include "cgroup/systemd.h"

static void settle(struct unified_parent *parent, const char *folder, unsigned wanted)
{
    parent->folder = xstrdup(folder);
    parent->controllers = enable_controllers(folder, wanted) | BIT(CGROUP_CPU_TIME);
    fail_errno(&parent->why, "cannot enable the controller in '%s'", folder);
}

/* The root is the one cgroup that may have both processes and children with controllers.
 * Elsewhere the kernel accepts pids and cpu too, but then admits only threads below. */
static bool use_ready(const struct place *own, unsigned wanted, struct unified_parent *parent)
{
    bool in_leaf = streq(path_name(own->folder), LEAF_NAME);
    AUTO_FREE char *folder = in_leaf ? path_parent(own->folder) : xstrdup(own->folder);

    if ((!in_leaf && has_control(folder, "cgroup.type")) || !may_manage(folder, true))
        return false;
    settle(parent, folder, wanted);
    parent->borrowed = in_leaf;
    return true;
}

static bool is_ours(const char *folder)
{
    return !systemd_runs() || !systemd_made(folder) || systemd_delegated(folder);
}

static void use_emptied(const char *folder, unsigned wanted, struct unified_parent *parent)
{
    if (leaf_open(folder, wanted, !is_ours(folder), &parent->why) < 0)
        return;
    settle(parent, folder, wanted);
    parent->borrowed = true;
}

/* Returns whether the caller has left its cgroup. */
static bool use_scope(const char *id, const struct place *own, unsigned wanted,
                      struct unified_parent *parent)
{
    AUTO_FREE char *unit = xasprintf("sbx-%s.scope", id);
    struct place places[CONTROLLER_COUNT] = {0};

    if (systemd_enter_scope(unit, own->folder, &parent->why) < 0)
        return false;
    find_places(wanted, places);

    const char *scope = places[__builtin_ctz(wanted)].folder;

    if (scope && streq(path_name(scope), unit))
        use_emptied(scope, wanted, parent);
    else
        fail(&parent->why, "systemd has started %s, but has not moved sbx into it", unit);
    /* systemd removes the scope with all that is in it. */
    parent->borrowed = false;
    for (size_t i = 0; i < COUNT(places); i++)
        free(places[i].folder);
    return true;
}

static bool has_limits(const char *folder)
{
    static const char *const files[] = {"memory.max", "memory.high", "cpu.max", "io.max"};

    for (size_t i = 0; i < COUNT(files); i++) {
        AUTO_FREE char *value = read_control(folder, files[i]);

        if (value && *value && !after_prefix(value, "max"))
            return true;
    }
    return false;
}

/* A scope disturbs no other process, so it comes before emptying a shared cgroup, unless
 * that cgroup was made by hand or has limits, which the scope would escape. */
static void insist(const char *id, const struct place *own, unsigned wanted, unsigned needed,
                   struct unified_parent *parent)
{
    bool writable = may_manage(own->folder, true);
    bool complete = writable && !(needed & ~listed_controllers(own->folder, "cgroup.controllers"));
    bool ours = writable && is_ours(own->folder);
    bool alone = writable && alone_in(own->folder);
    bool stay = (complete && alone) ||
                (ours && (has_limits(own->folder) || (complete && !systemd_made(own->folder))));

    if (!stay && systemd_runs() && use_scope(id, own, wanted, parent))
        return;
    if (ours || alone)
        use_emptied(own->folder, wanted, parent);
}

/* CPU time is counted without any controller, so a cgroup with processes will do. */
static bool use_bare(const struct place *own, struct unified_parent *parent)
{
    AUTO_FREE char *type = read_control(own->folder, "cgroup.type");

    if (!type || !streq(type, "domain\n") || !may_manage(own->folder, true))
        return false;
    parent->folder = xstrdup(own->folder);
    parent->controllers = BIT(CGROUP_CPU_TIME);
    return true;
}

void unified_find_parent(const struct cgroup_request *request, const struct place *own,
                         unsigned wanted, unsigned needed, struct unified_parent *parent)
{
    if (use_ready(own, wanted, parent))
        return;
    if (request->insist)
        needed &= listed_controllers(own->mount, "cgroup.controllers");
    if (wanted & BIT(CGROUP_CPU_TIME) && !(request->insist && needed) && use_bare(own, parent))
        return;
    if (request->insist && (needed || wanted & BIT(CGROUP_CPU_TIME)))
        insist(request->id, own, wanted, needed, parent);
}
