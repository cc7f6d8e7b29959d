/* What a writable grant must not reach: sbx's own folders, and the way to the results.
 *
 * A read-only mount protects a folder's contents. That alone is not enough, since the program could
 * rename a folder above it and put its own in that place. So each folder and link on the way is
 * pinned: made a mount point, which cannot be renamed or removed. */
#include <errno.h>
#include <fcntl.h>

#include "base/file.h"
#include "base/path.h"
#include "core/view/steps.h"

bool is_writable_folder(const struct node *node)
{
    return node->kind == NODE_BIND && node->writable && S_ISDIR(node->type);
}

static bool lies_in_writable(const struct view *view, const char *host)
{
    for (size_t i = 0; i < view->count; i++)
        if (is_writable_folder(&view->nodes[i]) && path_under(host, view->nodes[i].source))
            return true;
    return false;
}

void pin(struct view *view, const char *host, mode_t type, bool writable)
{
    for (size_t i = 0; i < view->count; i++) {
        struct node node = view->nodes[i];
        const char *rest = is_writable_folder(&node) ? path_under(host, node.source) : NULL;
        AUTO_FREE char *inside = rest && *rest ? path_join(node.path, rest) : NULL;
        const struct node *cover = inside ? view_cover(view, inside) : NULL;

        if (cover != &view->nodes[i])
            continue;
        node.origin = FROM_PROTECTION;
        node.writable = writable;
        view_put_part(view, node, rest, type);
    }
}

void pin_links(struct view *view, const struct place *host)
{
    for (size_t i = 0; i < host->links.count; i++)
        pin(view, host->links.items[i], S_IFLNK, false);
}

/* Finds one of sbx's folders in the caller's home. If a file is in the way, `host` is that file. */
static int find_own_folder(struct view *view, const char *path, bool is_wanted, struct place *host)
{
    if (!path)
        return 0;
    /* If the sandbox could create the folder, with contents of its choice, create it first. */
    if (host_resolve(path, host) < 0 && errno == ENOENT) {
        bool is_exposed = lies_in_writable(view, host->path);

        if ((is_exposed || is_wanted) &&
            (user_folder_make(host->path) < 0 || host_resolve(path, host) < 0) && is_exposed)
            return -1;
    }
    pin_links(view, host);
    return 0;
}

/* The store holds other runs' changes. A run with --cow is about to create it. */
static int hide_store(struct view *view, const char *store, struct error *error)
{
    AUTO(place_free) struct place host = {0};

    if (find_own_folder(view, store, view_has_cow(view), &host) < 0)
        return fail_errno(error, "cannot protect the store '%s'", store);
    if (S_ISDIR(host.type))
        hide_host_path(view, host.path, host.type);
    else if (host.type)
        pin(view, host.path, host.type, false);
    return 0;
}

static int protect_cache(struct view *view, const char *cache, struct error *error)
{
    AUTO(place_free) struct place host = {0};

    if (find_own_folder(view, cache, false, &host) < 0)
        return fail_errno(error, "cannot protect the cache folder '%s'", cache);
    if (!host.type)
        return 0;
    for (size_t i = 0; i < view->count; i++)
        if (view->nodes[i].kind == NODE_BIND && path_under(view->nodes[i].source, host.path))
            view->nodes[i].writable = false;
    pin(view, host.path, host.type, false);
    return 0;
}

static void protect_result(struct view *view, const char *file)
{
    AUTO(place_free) struct place host = {0};
    AUTO_FREE char *folder = path_parent(file);

    if (host_resolve(folder, &host) == 0) {
        pin_links(view, &host);
        pin(view, host.path, host.type, true);
    }
}

int protect_own_folders(struct view *view, const struct view_spec *spec, struct error *error)
{
    AUTO(place_free) struct place state = {0};

    /* Hidden, not just read-only: it names other runs, and a reader could hold its locks. */
    if (host_resolve(spec->state_folder, &state) < 0)
        return fail_errno(error, "cannot protect the state folder '%s'", spec->state_folder);
    pin_links(view, &state);
    hide_host_path(view, state.path, state.type);
    return protect_cache(view, spec->cache_folder, error) < 0 ||
                   hide_store(view, spec->store_folder, error) < 0
               ? -1
               : 0;
}

void protect_results(struct view *view, const struct view_spec *spec)
{
    if (spec->report)
        protect_result(view, spec->report);
    if (spec->changes)
        protect_result(view, spec->changes);
    if (spec->collector)
        pin(view, spec->collector, S_IFREG, false);
}

void pin_parents(struct view *view)
{
    /* Backwards: a pin sorts before its child, so the pin's own parent is visited next. */
    for (size_t i = view->count; i-- > 1;) {
        struct node outer = *view_parent(view, &view->nodes[i]);
        AUTO_FREE char *parent = path_parent(view->nodes[i].path);

        if (is_writable_folder(&outer) && !streq(outer.path, parent)) {
            outer.origin = FROM_PROTECTION;
            view_put_part(view, outer, path_under(parent, outer.path), S_IFDIR);
            i++;
        }
    }
}
