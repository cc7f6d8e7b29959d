#include "base/tree.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#include "base/file.h"

enum { DEEPEST = 32 };

struct removal {
    int top;
    unsigned long lifted; /* how many folders were too deep, and went to the top */
};

static int remove_entry(struct removal *removal, int folder, const char *name, unsigned depth);

static int remove_entries(struct removal *removal, DIR *listing, unsigned depth)
{
    for (const struct dirent *entry; (entry = next_entry(listing));)
        if (remove_entry(removal, dirfd(listing), entry->d_name, depth) < 0)
            return -1;
    return 0;
}

static int lift(struct removal *removal, int folder, const char *name)
{
    for (;;) {
        AUTO_FREE char *other = xasprintf("%lu", removal->lifted++);

        if (renameat2(folder, name, removal->top, other, RENAME_NOREPLACE) == 0)
            return 0;
        if (errno != EEXIST)
            return -1;
    }
}

static int remove_entry(struct removal *removal, int folder, const char *name, unsigned depth)
{
    if (unlinkat(folder, name, 0) == 0 || errno == ENOENT)
        return 0;
    if (errno != EISDIR)
        return -1;
    (void)!fchmodat(folder, name, S_IRWXU, 0);
    if (depth == DEEPEST)
        return lift(removal, folder, name);
    AUTO_CLOSEDIR DIR *listing = open_folder(folder, name);
    unsigned long before;

    if (!listing)
        return -1;
    if (depth == 0)
        removal->top = dirfd(listing);
    do {
        before = removal->lifted;
        rewinddir(listing);
        if (remove_entries(removal, listing, depth + 1) < 0)
            return -1;
    } while (depth == 0 && removal->lifted != before);
    return unlinkat(folder, name, AT_REMOVEDIR);
}

int tree_remove(int folder, const char *name)
{
    return remove_entry(&(struct removal){.top = -1}, folder, name, 0);
}
