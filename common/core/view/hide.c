/* --hide, and the credential files of toolchains. */
#include <ctype.h>

#include "base/path.h"
#include "core/view/steps.h"

static void put_empty(struct view *view, const char *path, mode_t type)
{
    for (size_t i = view->count; i-- > 1;)
        if (path_under(view->nodes[i].path, path) && view->nodes[i].origin != FROM_SANDBOX)
            view_remove(view, i);
    view_make(view, S_ISDIR(type) ? NODE_FOLDER : NODE_FILE, FROM_HIDING, path, "");
}

/* One path in the sandbox at which `path` or a part of it is still visible, or NULL. */
static char *find_shown(const struct view *view, const char *path, mode_t *type)
{
    for (size_t i = 0; i < view->count; i++) {
        const struct node *node = &view->nodes[i];

        if (node->kind != NODE_BIND)
            continue;
        /* An image is stored among the caller's files, but does not count as one of them. */
        if (path_under(node->source, path) && !node_is_own_root(node)) {
            *type = node->type;
            return xstrdup(node->path);
        }
        const char *rest = path_under(path, node->source);
        AUTO_FREE char *inside = rest ? path_join(node->path, rest) : NULL;

        if (inside && !streq(inside, "/") && view_cover(view, inside) == node)
            return take_pointer(&inside);
    }
    return NULL;
}

void hide_host_path(struct view *view, const char *path, mode_t type)
{
    for (;;) {
        mode_t shown_type = type;
        AUTO_FREE char *inside = find_shown(view, path, &shown_type);

        if (!inside)
            return;
        put_empty(view, inside, shown_type);
    }
}

/* The path may be the host's, or the one that the program would use. Both are hidden. */
static int hide_path(struct view *view, const char *path, struct error *error)
{
    AUTO(place_free) struct place inside = {0};
    AUTO(place_free) struct place host = {0};
    bool is_inside = view_resolve(view, path, &inside) == 0 && inside.type;
    bool is_host = host_resolve(path, &host) == 0;

    if (!is_inside && !is_host)
        return fail_errno(error, "cannot hide '%s'", path);
    if (is_host && after_prefix(host.path, "/proc/") &&
        isdigit((unsigned char)host.path[strlen("/proc/")]))
        return fail(error, "cannot hide '%s': each process has its own", path);
    if (is_inside && streq(inside.path, "/"))
        return fail(error, "cannot hide '%s': nothing would be left", path);
    if (is_inside) {
        const struct node *cover = view_cover(view, inside.path);
        bool empty = cover->kind == NODE_PRIVATE || cover->origin == FROM_HIDING;

        if (inside.host)
            hide_host_path(view, inside.host, inside.type);
        else if (!empty)
            put_empty(view, inside.path, inside.type);
    } else if (path_under(host.path, "/proc")) {
        put_empty(view, host.path, host.type);
    }
    if (is_host)
        hide_host_path(view, host.path, host.type);
    return 0;
}

int hide_paths(struct view *view, const struct strings *paths, struct error *error)
{
    for (size_t i = 0; i < paths->count; i++)
        if (!expand_pattern(view, paths->items[i], &view->excluded))
            strings_add(&view->excluded, paths->items[i]);
    for (size_t i = 0; i < view->excluded.count; i++)
        if (hide_path(view, view->excluded.items[i], error) < 0)
            return -1;
    return 0;
}
