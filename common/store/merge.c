#include "store/merge.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "base/file.h"
#include "base/tree.h"
#include "core/jail/layers.h"

enum { DEEPEST = 256 };

struct merge {
    int upper, lower;
    bool forgets_removals;
    unsigned depth;
};

static int merge_folder(const struct merge *merge);

static int open_inner(int parent, const char *name)
{
    return openat(parent, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
}

static bool has_attribute(int folder, const char *name)
{
    return fgetxattr(folder, name, NULL, 0) >= 0;
}

static int replace(const struct merge *merge, const char *name)
{
    return tree_remove(merge->lower, name) < 0 ? -1
                                               : renameat(merge->upper, name, merge->lower, name);
}

static int merge_inner(const struct merge *merge, const char *name, mode_t mode)
{
    AUTO_CLOSE int from = open_inner(merge->upper, name);

    if (from < 0)
        return -1;
    if (has_attribute(from, OVERLAY_OPAQUE))
        return tree_remove(merge->lower, name) < 0 ||
                       (merge->forgets_removals && fremovexattr(from, OVERLAY_OPAQUE) < 0)
                   ? -1
                   : replace(merge, name);
    /* Only a folder that was copied up can hold whiteouts. */
    AUTO_CLOSE int to = merge->forgets_removals && has_attribute(from, OVERLAY_ORIGIN)
                            ? open_made_folder(merge->lower, name, mode, NULL)
                            : open_inner(merge->lower, name);

    if (to < 0)
        return errno == ENOENT || errno == ENOTDIR ? replace(merge, name) : -1;
    if (merge_folder(&(struct merge){from, to, merge->forgets_removals, merge->depth + 1}) < 0)
        return -1;
    return unlinkat(merge->upper, name, AT_REMOVEDIR);
}

static int merge_entry(const struct merge *merge, const char *name)
{
    struct stat status;

    if (fstatat(merge->upper, name, &status, AT_SYMLINK_NOFOLLOW) < 0)
        return -1;
    if (S_ISDIR(status.st_mode))
        return merge_inner(merge, name, status.st_mode & ALLPERMS);
    if (S_ISCHR(status.st_mode) && merge->forgets_removals)
        return tree_remove(merge->lower, name) < 0 ? -1 : unlinkat(merge->upper, name, 0);
    return replace(merge, name);
}

static int merge_folder(const struct merge *merge)
{
    AUTO(strings_free) struct strings names = list_folder(merge->upper, ".");

    if (merge->depth == DEEPEST)
        errno = ENAMETOOLONG;
    if (errno)
        return -1;
    for (size_t i = 0; i < names.count; i++)
        if (merge_entry(merge, names.items[i]) < 0)
            return -1;
    return 0;
}

int layer_merge(int upper, int lower, bool forgets_removals)
{
    return merge_folder(&(struct merge){upper, lower, .forgets_removals = forgets_removals});
}
