/* Mount points. sbx never makes one in a host folder. Where a read-only folder lacks one,
 * the folder is unfolded: replaced by a folder of ours, with a mount for each of its entries. */
#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "base/file.h"
#include "base/path.h"
#include "core/view/steps.h"

enum { MAX_UNFOLDED_ENTRIES = 8192 };

int add_entries(struct view *view, struct node folder, struct error *error)
{
    AUTO_CLOSEDIR DIR *listing = host_opendir(folder.source);
    size_t count = 0;

    if (!listing)
        return fail_errno(error, "cannot list '%s'", folder.source);
    for (const struct dirent *entry; (entry = host_readdir(listing, folder.source));) {
        AUTO_FREE char *path = path_join(folder.path, entry->d_name);

        if (++count > MAX_UNFOLDED_ENTRIES)
            return fail(error, "'%s' has more than %d entries", folder.source,
                        MAX_UNFOLDED_ENTRIES);
        if (view_find(view, path))
            continue;
        if (entry->d_type == DT_DIR || entry->d_type == DT_REG) {
            view_put_part(view, folder, entry->d_name, DTTOIF(entry->d_type));
        } else if (entry->d_type == DT_LNK) {
            AUTO_FREE char *target = read_link(dirfd(listing), entry->d_name);

            if (!target)
                return fail_errno(error, "cannot read the link '%s'", path);
            view_make(view, NODE_LINK, folder.origin, path, target);
        }
    }
    return 0;
}

/* Unfolds the deepest folder of the bind `outer` that exists on the way to `rest`. */
static int unfold_towards(struct view *view, struct node outer, const char *rest,
                          struct error *error)
{
    AUTO_FREE char *top = xstrdup(outer.source);
    AUTO_FREE char *source = path_join(top, rest);
    struct stat status;

    while (!streq(source, top) && (host_lstat(source, &status) < 0 || !S_ISDIR(status.st_mode))) {
        AUTO_FREE char *deeper = source;

        source = path_parent(deeper);
    }
    AUTO_FREE char *path = path_join(outer.path, path_under(source, top));

    outer.path = path;
    outer.source = source;
    view_make(view, NODE_FOLDER, outer.origin, path, NULL);
    return add_entries(view, outer, error);
}

/* Root's sandbox has an unprivileged id in the system folders, and could not traverse one
 * that is closed to others on the way to a grant. Replaces such a folder by an empty one,
 * and returns true. */
static bool open_closed_folder(struct view *view, const struct node *outer, const char *rest)
{
    for (const char *end = rest; (end = strchr(end, '/')); end++) {
        AUTO_FREE char *part = xstrndup(rest, (size_t)(end - rest));
        AUTO_FREE char *host = path_join(outer->source, part);
        AUTO_FREE char *path = path_join(outer->path, part);
        struct stat status;

        if (host_lstat(host, &status) == 0 && S_ISDIR(status.st_mode) &&
            !(status.st_mode & S_IXOTH)) {
            view_make(view, NODE_FOLDER, outer->origin, path, NULL);
            return true;
        }
    }
    return false;
}

/* In an image a missing mount point is created. The sandbox's own mounts replace a file or link. */
static int check_point_in_root(const struct node *root, const struct node *node,
                               struct error *error)
{
    AUTO_FREE char *host = path_join(root->source, node->path + 1);
    struct stat status;

    if (node->origin == FROM_SANDBOX || host_lstat(host, &status) < 0 ||
        S_ISDIR(status.st_mode) == S_ISDIR(node->type))
        return 0;
    errno = S_ISDIR(status.st_mode) ? EISDIR : ENOTDIR;
    return fail_errno(error, "cannot mount on '%s'", node->path);
}

/* Returns 1 if it changed the view. */
static int make_mount_point(struct view *view, size_t index, struct error *error)
{
    const struct node *node = &view->nodes[index];
    const struct node *outer = view_parent(view, node);
    struct stat status;

    if (!S_ISDIR(outer->type))
        return fail(error, "cannot mount on '%s': '%s' is not a folder", node->path, outer->path);
    if (outer->kind != NODE_BIND)
        return 0;
    if (node_is_own_root(outer))
        return check_point_in_root(outer, node, error);
    if (node->kind == NODE_LINK) {
        view_remove(view, index);
        return 1;
    }
    AUTO_FREE char *path = xstrdup(node->path);
    const char *rest = path_under(path, outer->path);
    AUTO_FREE char *host = path_join(outer->source, rest);

    if (!outer->owned && geteuid() == 0 && open_closed_folder(view, outer, rest))
        return 1;
    if (host_lstat(host, &status) == 0) {
        if (S_ISDIR(status.st_mode) == S_ISDIR(node->type))
            return 0;
        errno = S_ISDIR(status.st_mode) ? EISDIR : ENOTDIR;
    }
    if (errno != ENOENT)
        return fail_errno(error, "cannot mount on '%s'", path);
    if (node_takes_writes(outer))
        return fail(error,
                    "cannot mount on '%s': it does not exist, and sbx adds nothing to a %s "
                    "folder; create '%s' first",
                    path, outer->copied ? "--cow" : "--rw", host);
    if (unfold_towards(view, *outer, rest, error) < 0)
        return error_context(error, "cannot make room for '%s'", path);
    return 1;
}

int make_mount_points(struct view *view, struct error *error)
{
    /* Unfolding adds nodes before the current one, and may cover nodes already passed. */
    for (size_t i = 1; i < view->count; i++) {
        int changed = make_mount_point(view, i, error);

        if (changed < 0)
            return -1;
        if (changed)
            i = 0;
    }
    return 0;
}
