#include <errno.h>
#include <fcntl.h>
#include <sys/param.h>

#include "base/file.h"
#include "store/store.h"

enum { DEEPEST = 512, LEAST_BYTES = 4096 };

/* The tree may be changing, so what has gone is no failure. */
static bool measure(int folder, const char *name, uint64_t *bytes, unsigned depth)
{
    struct stat status;

    if (fstatat(folder, name, &status, AT_SYMLINK_NOFOLLOW) < 0)
        return errno == ENOENT;
    uint64_t names = S_ISDIR(status.st_mode) ? 1 : MAX(status.st_nlink, 1);

    /* A whiteout stands for a deletion, which frees space on the host and takes none here. */
    if (!S_ISCHR(status.st_mode))
        *bytes += MAX((uint64_t)status.st_blocks * S_BLKSIZE / names, LEAST_BYTES);
    if (!S_ISDIR(status.st_mode))
        return true;
    AUTO_CLOSEDIR DIR *listing = depth < DEEPEST ? open_folder(folder, name) : NULL;
    bool is_whole = listing || (depth < DEEPEST && errno == ENOENT);

    for (const struct dirent *entry; listing && (entry = next_entry(listing));)
        is_whole &= measure(dirfd(listing), entry->d_name, bytes, depth + 1);
    return is_whole;
}

bool tree_measure(int folder, const char *name, uint64_t *bytes)
{
    return measure(folder, name, bytes, 0);
}
