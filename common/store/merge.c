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

static int merge_folder(int upper, int lower, unsigned depth);

static int open_inner(int parent, const char *name)
{
    return openat(parent, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
}

static bool is_opaque(int folder)
{
    char value;

    return fgetxattr(folder, OVERLAY_OPAQUE, &value, 1) == 1 && value == 'y';
}

/* A whiteout moves like any file, since it must go on hiding what lies beneath both layers. */
static int merge_entry(int upper, int lower, const char *name, unsigned depth)
{
    if (renameat2(upper, name, lower, name, RENAME_NOREPLACE) == 0)
        return 0;
    if (errno != EEXIST)
        return -1;
    AUTO_CLOSE int from = open_inner(upper, name);

    if (from < 0 && errno != ENOTDIR)
        return -1;
    AUTO_CLOSE int to = from < 0 || is_opaque(from) ? -1 : open_inner(lower, name);

    if (to >= 0)
        return merge_folder(from, to, depth + 1) < 0 ? -1 : unlinkat(upper, name, AT_REMOVEDIR);
    if (from >= 0 && !is_opaque(from) && errno != ENOTDIR)
        return -1;
    return tree_remove(lower, name) < 0 ? -1 : renameat(upper, name, lower, name);
}

static int merge_folder(int upper, int lower, unsigned depth)
{
    AUTO(strings_free) struct strings names = list_folder(upper, ".");

    if (depth == DEEPEST)
        errno = ENAMETOOLONG;
    if (errno)
        return -1;
    for (size_t i = 0; i < names.count; i++)
        if (merge_entry(upper, lower, names.items[i], depth) < 0)
            return -1;
    return 0;
}

int layer_merge(int upper, int lower)
{
    return merge_folder(upper, lower, 0);
}
