#include "jail/overlay.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/mount.h>
#include <unistd.h>

#include "base/file.h"
#include "jail/stage.h"

enum { DEEPEST = 256 };

static size_t number_of(const struct view *view, const struct node *node)
{
    size_t number = 0;

    while (node-- > view->nodes)
        number += node->copied;
    return number;
}

char *overlay_layer(const struct view *view, const struct node *node)
{
    return xasprintf("%zu/upper", number_of(view, node));
}

static int repeat_folder(int lower, const char *from, int upper, const char *to, unsigned depth);

static int repeat_subfolders(DIR *listing, int upper, unsigned depth)
{
    for (const struct dirent *entry; (entry = next_entry(listing));)
        if (entry->d_type == DT_DIR &&
            repeat_folder(dirfd(listing), entry->d_name, upper, entry->d_name, depth) < 0)
            return -1;
    return 0;
}

/* Makes an empty twin of a folder, and of those in it for `depth` more levels. */
static int repeat_folder(int lower, const char *from, int upper, const char *to, unsigned depth)
{
    AUTO_CLOSEDIR DIR *listing = open_folder(lower, from);
    struct stat status;

    /* What is closed stays so. */
    if (!listing)
        return lower != AT_FDCWD && (errno == EACCES || errno == ENOENT) ? 0 : -1;
    if (fstat(dirfd(listing), &status) < 0 || mkdirat(upper, to, S_IRWXU) < 0)
        return -1;
    AUTO_CLOSE int twin = openat(upper, to, O_RDONLY | O_DIRECTORY | O_CLOEXEC);

    if (twin < 0 || (depth && repeat_subfolders(listing, twin, depth - 1) < 0) ||
        fchmod(twin, status.st_mode & (ACCESSPERMS | S_ISVTX)) < 0)
        return -1;
    return futimens(twin, (struct timespec[]){status.st_atim, status.st_mtim});
}

/* Whatever the image says, anyone may enter its root. */
static int open_up_root(const char *lower, const char *upper, bool foreign)
{
    struct stat status;

    if (stat(lower, &status) < 0 || chmod(upper, 0755) < 0)
        return -1;
    return foreign ? 0 : chown(upper, status.st_uid, status.st_gid);
}

int overlay_make(const struct view *view, const struct node *node, int *tree, struct error *error)
{
    AUTO_FREE char *layer = overlay_layer(view, node);
    AUTO_FREE char *upper = xasprintf(LAYER_STORE "/%s", layer);
    AUTO_FREE char *work = xasprintf(LAYER_STORE "/%zu/work", number_of(view, node));
    AUTO_FREE char *lower = xasprintf("copied%zu", number_of(view, node));
    AUTO_FREE char *title =
        node_is_cow(node) ? xasprintf("--cow '%s'", node->source) : xstrdup("the image");
    const char *const options[] = {"lowerdir",  lower, "upperdir", upper, "workdir", work,
                                   "userxattr", "",    "volatile", "",    NULL};

    /* The kernel copies up no folder whose owner or group is not mapped, and so would let
     * nothing in one change. */
    if (stage_make(AT_FDCWD, lower, S_IFDIR | 0755, NULL) < 0 ||
        mount_attach(*tree, AT_FDCWD, lower) < 0 ||
        stage_make(AT_FDCWD, work, S_IFDIR | 0700, NULL) < 0 ||
        repeat_folder(AT_FDCWD, lower, AT_FDCWD, upper, node->foreign ? DEEPEST : 0) < 0 ||
        (node_is_own_root(node) && open_up_root(lower, upper, node->foreign) < 0)) {
        fail_errno(error, "cannot make a layer for %s", title);
        return errno == ENOSPC ? error_remedy(error, "raise --disk") : -1;
    }
    close_fd(tree);
    *tree = mount_new("overlay", options, MOUNT_ATTR_NODEV);
    if (*tree >= 0)
        return 0;
    fail_errno(error, "cannot mount an overlay for %s", title);
    return error_remedy(error, "sbx-check tells whether this host has overlays; some file systems, "
                               "such as FAT, cannot lie under one; and root needs Linux 5.19");
}
