#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/file.h"
#include "base/path.h"
#include "observer/fixup.h"

/* Every name of the host's files that have several hard links, sorted by inode. An overlay is
 * searched when the first such file in it is changed. */
static struct table {
    bool is_filled;
    struct overlay_file *names;
    size_t count;
} * tables;

static void search(struct table *table, const struct overlay *overlay, const char *folder,
                   unsigned depth)
{
    AUTO(strings_free) struct strings names = list_folder(overlay->root, depth ? folder : ".");

    for (size_t i = 0; i < names.count; i++) {
        AUTO(overlay_file_free)
        struct overlay_file located = {overlay, .path = xasprintf("%s%s", folder, names.items[i])};
        AUTO_FREE char *inside = xasprintf("%s/", located.path);

        if (fstatat(overlay->root, located.path, &located.status, AT_SYMLINK_NOFOLLOW) < 0)
            continue;
        if (S_ISDIR(located.status.st_mode) && depth < FIXUP_DEEPEST)
            search(table, overlay, inside, depth + 1);
        if (!S_ISREG(located.status.st_mode) || located.status.st_nlink < 2 ||
            !overlay_file_is_untouched(&located))
            continue;
        table->names = array_grow(table->names, table->count, sizeof(located));
        table->names[table->count++] = located;
        located.path = NULL;
    }
}

static int by_inode(const void *left, const void *right)
{
    ino_t one = ((const struct overlay_file *)left)->status.st_ino;
    ino_t other = ((const struct overlay_file *)right)->status.st_ino;

    return (one > other) - (one < other);
}

static const struct table *table_of(const struct overlay *overlay)
{
    const struct overlays *overlays = &fixup.plan->overlays;

    tables = tables ?: xcalloc(overlays->count, sizeof(*tables));
    struct table *table = &tables[overlay - overlays->items];

    if (!table->is_filled) {
        search(table, overlay, "", 0);
        if (table->count)
            qsort(table->names, table->count, sizeof(*table->names), by_inode);
        table->is_filled = true;
    }
    return table;
}

static int relink(const struct overlay_file *copy, const struct overlay_file *name)
{
    AUTO_CLOSE int folder = open_parent(name->overlay->root, name->path);
    struct stat status;

    if (!overlay_file_is_untouched(name) ||
        fstatat(folder, path_name(name->path), &status, AT_SYMLINK_NOFOLLOW) < 0 ||
        status.st_dev != copy->status.st_dev || status.st_ino != copy->status.st_ino)
        return 0;
    record_origin(name);
    if (linkat(copy->overlay->root, copy->path, folder, fixup.temporary.file, 0) < 0)
        return errno == EXDEV ? 0 : -1;
    if (renameat(folder, fixup.temporary.file, folder, path_name(name->path)) == 0)
        return 0;
    int cause = errno;

    unlinkat(folder, fixup.temporary.file, 0);
    errno = cause;
    return -1;
}

int links_follow(const struct overlay_file *located)
{
    const struct table *table = table_of(located->overlay);
    const struct overlay_file *name =
        table->count ? bsearch(located, table->names, table->count, sizeof(*located), by_inode)
                     : NULL;

    while (name && name > table->names && by_inode(name - 1, located) == 0)
        name--;
    for (; name && name < table->names + table->count && by_inode(name, located) == 0; name++)
        if (relink(located, name) < 0)
            return -1;
    return 0;
}
