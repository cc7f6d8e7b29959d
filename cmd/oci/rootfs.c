#include "cmd/oci/rootfs.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/mount.h>
#include <unistd.h>

#include "base/file.h"
#include "base/path.h"
#include "cmd/oci/target.h"
#include "core/jail/stage.h"

/* Bind sources are cloned before propagation is turned off, so that they can stay shared. */
int rootfs_open(struct rootfs *rootfs, const struct config *config, const char *path, int channel,
                struct error *error)
{
    unsigned propagation = config->propagation & MS_PRIVATE ? MS_PRIVATE : MS_SLAVE;

    *rootfs = (struct rootfs){.config = config};
    if (mounts_open(rootfs, channel, error) < 0)
        return -1;
    if (mount(NULL, "/", NULL, propagation | MS_REC, NULL) < 0)
        return fail_errno(error, "cannot separate the container's mounts from the host's");
    rootfs->root = mount_copy(AT_FDCWD, path);
    if (rootfs->root < 0 || mount_attach(rootfs->root, AT_FDCWD, path) < 0)
        return fail_errno(error, "cannot mount the root '%s'", path);
    return 0;
}

/* Uses the host's /dev/null, since the container's could be a link to anything. */
static int mask(int target)
{
    struct stat status;

    if (fstat(target, &status) < 0)
        return -1;
    AUTO_CLOSE int cover =
        S_ISDIR(status.st_mode)
            ? mount_new("tmpfs", (const char *[]){"size", "4k", "ro", "", NULL}, MOUNT_ATTR_RDONLY)
            : mount_copy(AT_FDCWD, "/dev/null");

    /* Read-only, so that root cannot change the mode of the host's /dev/null. */
    if (cover < 0 || (!S_ISDIR(status.st_mode) && mount_set_read_only(cover) < 0))
        return -1;
    return mount_attach(cover, target, "");
}

static int freeze(int target)
{
    const unsigned flags = AT_EMPTY_PATH | AT_RECURSIVE;
    AUTO_CLOSE int tree = open_tree(target, "", flags | OPEN_TREE_CLONE | O_CLOEXEC);
    struct mount_attr wanted = {.attr_set = MOUNT_ATTR_RDONLY};

    if (tree < 0 || mount_setattr(tree, "", flags, &wanted, sizeof(wanted)) < 0)
        return -1;
    return mount_attach(tree, target, "");
}

static int cover_each(const struct rootfs *rootfs, const struct json *paths, int (*cover)(int),
                      struct error *error)
{
    for (size_t i = 0; i < paths->count; i++) {
        const char *path = paths->items[i].text;

        if (config_leaves_out(rootfs->config, path))
            continue;
        AUTO_CLOSE int target = target_open(rootfs->root, path, 0);

        if (target < 0 && (errno == ENOENT || errno == ENOTDIR))
            continue;
        /* A mount on top of the root would have no effect: lookups start beneath it. */
        bool is_root = target >= 0 && target_is_root(rootfs->root, target);

        if (is_root && cover == mask)
            return fail(error, "cannot mask '%s', which is the root", path);
        if (target < 0 || (is_root ? mount_set_read_only(rootfs->root) : cover(target)) < 0)
            return fail_errno(error, "cannot enforce '%s' on '%s'", paths->key, path);
    }
    return 0;
}

int rootfs_restrict(const struct rootfs *rootfs, struct error *error)
{
    const struct config *config = rootfs->config;

    for (size_t i = 0; i < config->mount_count; i++)
        if (rootfs->trees[i] >= 0 && mount_set_read_only(rootfs->trees[i]) < 0)
            return fail_errno(error, "cannot make '%s' read-only", config->mounts[i].destination);
    if (config->read_only && mount_set_read_only(rootfs->root) < 0)
        return fail_errno(error, "cannot make the root read-only");
    if (cover_each(rootfs, config->read_only_paths, freeze, error) < 0)
        return -1;
    return cover_each(rootfs, config->masked, mask, error);
}

int rootfs_enter(const struct rootfs *rootfs, struct error *error)
{
    unsigned propagation = rootfs->config->propagation;

    if (mount_pivot(rootfs->root) < 0 || chdir("/") < 0)
        return fail_errno(error, "cannot change to the container's root");
    if (propagation & (MS_SHARED | MS_UNBINDABLE) && mount(NULL, "/", NULL, propagation, NULL) < 0)
        return fail_errno(error, "cannot apply rootfsPropagation");
    return 0;
}
