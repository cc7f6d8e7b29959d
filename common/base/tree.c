#include "base/tree.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"

static int visit(const struct tree_entry *entry, unsigned char type,
                 const struct tree_visitor *visitor)
{
    const int choice = visitor->enter(entry, type, visitor->context);

    if (choice != TREE_DESCEND)
        return choice;
    errno = ENAMETOOLONG;
    AUTO_CLOSEDIR DIR *listing =
        entry->depth < visitor->deepest ? open_folder(entry->folder, entry->name) : NULL;

    for (const struct dirent *next; listing && (errno = 0, next = next_entry(listing));) {
        AUTO_FREE char *path = xasprintf("%s/%s", entry->path, next->d_name);
        const struct tree_entry inner = {dirfd(listing), next->d_name, path, entry->depth + 1};

        if (visit(&inner, next->d_type, visitor) < 0)
            return -1;
    }
    if (visitor->leave)
        return visitor->leave(entry, errno, visitor->context);
    return errno ? -1 : 0;
}

int tree_walk(int folder, const char *name, const struct tree_visitor *visitor)
{
    return visit(&(struct tree_entry){folder, name, name, 0}, DT_UNKNOWN, visitor);
}

/* A folder that lies deeper is moved to the top, for another pass to remove. */
enum { DEEPEST_REMOVED = 32 };

struct removal {
    int top;
    unsigned long moved; /* how many such folders there were */
};

static int move_to_top(struct removal *removal, const struct tree_entry *entry)
{
    for (;;) {
        AUTO_FREE char *other = xasprintf("%lu", removal->moved++);

        if (renameat2(entry->folder, entry->name, removal->top, other, RENAME_NOREPLACE) == 0)
            return TREE_SKIP;
        if (errno != EEXIST)
            return -1;
    }
}

static int remove_file(const struct tree_entry *entry, unsigned char type, void *context)
{
    struct removal *removal = context;

    (void)type;
    if (entry->depth == 1)
        removal->top = entry->folder;
    if (unlinkat(entry->folder, entry->name, 0) == 0 || errno == ENOENT)
        return TREE_SKIP;
    if (errno != EISDIR)
        return -1;
    (void)!fchmodat(entry->folder, entry->name, S_IRWXU, 0);
    return entry->depth == DEEPEST_REMOVED ? move_to_top(removal, entry) : TREE_DESCEND;
}

static int remove_folder(const struct tree_entry *entry, int number, void *context)
{
    (void)context;
    errno = number;
    return number ? -1 : unlinkat(entry->folder, entry->name, AT_REMOVEDIR);
}

int tree_remove(int folder, const char *name)
{
    struct removal removal = {.top = -1};
    const struct tree_visitor visitor = {DEEPEST_REMOVED, remove_file, remove_folder, &removal};

    for (;;) {
        const unsigned long before = removal.moved;

        if (tree_walk(folder, name, &visitor) == 0)
            return 0;
        if (errno != ENOTEMPTY || removal.moved == before)
            return -1;
    }
}

struct measure {
    uint64_t bytes;
    bool is_whole;
};

/* A file that was removed meanwhile does not make the measure incomplete. */
static int record_gap(const struct tree_entry *entry, int number, void *context)
{
    (void)entry;
    ((struct measure *)context)->is_whole &= number == 0 || number == ENOENT;
    return TREE_SKIP;
}

static int add_size(const struct tree_entry *entry, unsigned char type, void *context)
{
    enum { LEAST_BYTES = 4096 };
    struct measure *measure = context;
    struct stat status;

    (void)type;
    if (fstatat(entry->folder, entry->name, &status, AT_SYMLINK_NOFOLLOW) < 0)
        return record_gap(entry, errno, context);
    uint64_t names = S_ISDIR(status.st_mode) ? 1 : MAX(status.st_nlink, 1);

    /* A whiteout stands for a deletion, which frees space on the host and takes none here. */
    if (!S_ISCHR(status.st_mode))
        measure->bytes += MAX((uint64_t)status.st_blocks * S_BLKSIZE / names, LEAST_BYTES);
    return S_ISDIR(status.st_mode) ? TREE_DESCEND : TREE_SKIP;
}

bool tree_measure(int folder, const char *name, uint64_t *bytes)
{
    struct measure measure = {*bytes, true};

    tree_walk(folder, name, &(struct tree_visitor){512, add_size, record_gap, &measure});
    *bytes = measure.bytes;
    return measure.is_whole;
}
