#include "cmd/check/audit/steps.h"

#include <unistd.h>

#include "base/path.h"

bool is_granted(const struct audit *audit, const struct node *node)
{
    if (node->kind != NODE_BIND)
        return false;
    if (node->origin == FROM_SYSTEM)
        return policy_replaces_system(audit->policy);
    return node->origin != FROM_SANDBOX && node->origin != FROM_CONFIG;
}

/* The wasm and js tiers have the system folders in their view, but not in their jail. */
static bool is_shown(const struct audit *audit, const struct node *node)
{
    return is_granted(audit, node) || (node->kind == NODE_BIND && node->origin == FROM_SYSTEM &&
                                       tier_is_native(audit->policy->tier));
}

const struct node *find_exposure(const struct audit *audit, const char *host)
{
    const struct view *view = &audit->view;
    const struct node *found = NULL;

    for (size_t i = 0; i < view->count; i++) {
        const struct node *node = &view->nodes[i];
        const char *rest = is_shown(audit, node) ? path_under(host, node->source) : NULL;
        AUTO_FREE char *inside = rest ? path_join(node->path, rest) : NULL;

        if (inside && view_cover(view, inside) == node && (!found || node->writable))
            found = node;
    }
    return found;
}

/* When root runs sbx, the program owns an id-mapped grant, and is unprivileged elsewhere. */
static bool roots_program_may(const struct node *node, const char *host, mode_t other_bit)
{
    AUTO_FREE char *parent = path_parent(host);
    struct stat status;

    if (stat(host, &status) < 0)
        return false;
    bool owner = node->owned && status.st_uid == node->uid;
    bool member = node->owned && status.st_gid == node->gid && (status.st_mode & (other_bit << 3));

    return (owner || member || (status.st_mode & other_bit)) &&
           (streq(host, node->source) || roots_program_may(node, parent, S_IXOTH));
}

bool may_read(const struct node *node, const char *host)
{
    return geteuid() == 0 ? roots_program_may(node, host, S_IROTH) : access(host, R_OK) == 0;
}

char *describe_route(const struct node *node)
{
    if (node->origin == FROM_CWD)
        return xstrdup("through the current folder");
    if (node->origin == FROM_TOOLCHAIN)
        return xstrdup("through a toolchain on PATH");
    if (node->origin == FROM_CACHE)
        return xstrdup("through a package client's cache");
    if (node->origin == FROM_REPOSITORY)
        return xstrdup("through the checkout's git repository");
    if (node->origin == FROM_SYSTEM)
        return xstrdup("as a part of the system folders");
    if (node->copied)
        return xstrdup("through a --cow grant");
    return xstrdup(node->writable ? "through a writable grant" : "through a read-only grant");
}
