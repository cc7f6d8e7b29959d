#include "cmd/oci/target.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/openat2.h>

#include "base/file.h"
#include "base/path.h"

int target_open(int root, const char *path, unsigned resolve)
{
    return open_resolved(root, path, O_PATH, RESOLVE_IN_ROOT | RESOLVE_NO_MAGICLINKS | resolve);
}

static int make(int root, const char *path, bool is_folder, unsigned *links_left)
{
    int fd = target_open(root, path, 0);

    if (fd >= 0 || errno != ENOENT || !*path_name(path))
        return fd;
    AUTO_FREE char *above = path_parent(path);
    AUTO_CLOSE int parent = make(root, above, true, links_left);
    const char *name = path_name(path);

    if (parent < 0)
        return -1;
    int made = is_folder ? mkdirat(parent, name, 0755) : mknodat(parent, name, S_IFREG | 0644, 0);

    if (made < 0 && errno != EEXIST)
        return -1;
    AUTO_FREE char *link = made < 0 ? read_link(parent, name) : NULL;

    if (!link)
        return target_open(root, path, 0);
    AUTO_FREE char *beyond = path_join(above, link);

    errno = ELOOP;
    return (*links_left)-- ? make(root, beyond, is_folder, links_left) : -1;
}

int target_make(int root, const char *path, bool is_folder)
{
    AUTO_FREE char *clean = path_join("/", path);

    return make(root, clean, is_folder, &(unsigned){16});
}

bool target_is_root(int root, int target)
{
    struct statx top, other;

    return statx(root, "", AT_EMPTY_PATH, STATX_INO | STATX_MNT_ID, &top) == 0 &&
           statx(target, "", AT_EMPTY_PATH, STATX_INO | STATX_MNT_ID, &other) == 0 &&
           top.stx_mnt_id == other.stx_mnt_id && top.stx_ino == other.stx_ino;
}
