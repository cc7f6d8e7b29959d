/* The mounts of a config. */
#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <linux/openat2.h>
#include <sched.h>
#include <sys/mount.h>
#include <sys/statfs.h>
#include <unistd.h>

#include "base/file.h"
#include "base/path.h"
#include "cmd/oci/copy-up.h"
#include "cmd/oci/rootfs.h"
#include "cmd/oci/steps.h"
#include "cmd/oci/target.h"
#include "core/jail/stage.h"

static bool has_type(const struct oci_mount *mount, const char *type)
{
    return !mount->bind && streq(mount->type, type);
}

static int change(int tree, bool deep, struct mount_attr wanted)
{
    return mount_setattr(tree, "", AT_EMPTY_PATH | (deep ? AT_RECURSIVE : 0), &wanted,
                         sizeof(wanted));
}

/* In a user namespace, the host mount's restrictions and atime mode are locked, and are kept. */
static int set_attributes(int tree, bool deep, uint64_t set, uint64_t clear)
{
    const uint64_t times = MOUNT_ATTR__ATIME | MOUNT_ATTR_NODIRATIME;

    clear &= ~(uint64_t)MOUNT_ATTR_RDONLY;
    if (!(set | clear) ||
        change(tree, deep, (struct mount_attr){.attr_set = set, .attr_clr = clear}) == 0)
        return 0;
    return errno == EPERM ? change(tree, deep, (struct mount_attr){.attr_set = set & ~times}) : -1;
}

static int copy_source(const struct rootfs *rootfs, const struct oci_mount *mount, int folder,
                       const char *source, bool recursive)
{
    const unsigned flags = OPEN_TREE_CLONE | AT_EMPTY_PATH | O_CLOEXEC;
    AUTO_CLOSE int tree = open_tree(folder, source, flags | (recursive ? AT_RECURSIVE : 0));
    bool is_private = !mount->propagation && rootfs->config->propagation & MS_PRIVATE;
    struct mount_attr propagation = {.propagation = is_private ? MS_PRIVATE : MS_SLAVE};

    if (tree < 0 || (!(mount->propagation & MS_SHARED) && change(tree, true, propagation) < 0) ||
        set_attributes(tree, true, mount->deep_set, mount->deep_clear) < 0 ||
        set_attributes(tree, false, mount->set, mount->clear) < 0)
        return -1;
    return take_fd(&tree);
}

static int open_cgroups(struct rootfs *rootfs, const struct oci_mount *mount, struct error *error)
{
    if (rootfs->cgroup_trees)
        return fail(error, "there is more than one mount of the type cgroup");
    rootfs->cgroups = find_hierarchies(0);
    rootfs->cgroup_trees = xcalloc(rootfs->cgroups.count + 1, sizeof(int));
    for (size_t i = 0; i < rootfs->cgroups.count; i++) {
        const char *folder = rootfs->cgroups.items[i].place.folder;

        rootfs->cgroup_trees[i] = copy_source(rootfs, mount, AT_FDCWD, folder, false);
        if (rootfs->cgroup_trees[i] < 0)
            return fail_errno(error, "cannot show the cgroup '%s'", folder);
    }
    return 0;
}

/* Whether the creator passes the source: in a user namespace, the process may lack access. */
static bool is_passed(const struct config *config, const struct oci_mount *mount)
{
    return (config->fresh | config->joined) & CLONE_NEWUSER && mount->bind &&
           !config_leaves_out(config, mount->destination);
}

void mounts_pass_sources(const struct config *config, const char *bundle, pid_t pid, int channel)
{
    AUTO_FREE char *view = xasprintf("/proc/%d/root", pid);

    for (size_t i = 0; i < config->mount_count; i++) {
        if (!is_passed(config, &config->mounts[i]))
            continue;
        AUTO_FREE char *path = path_join(bundle, config->mounts[i].source);
        AUTO_CLOSE int root = open(view, O_PATH | O_CLOEXEC);
        AUTO_CLOSE int source = target_open(root, path, 0);

        step_send(channel, STEP_SOURCE, 0, source);
    }
}

static int open_bind(const struct rootfs *rootfs, const struct oci_mount *mount, int channel,
                     struct error *error)
{
    AUTO_CLOSE int passed_fd = -1;

    if (is_passed(rootfs->config, mount) &&
        step_expect(channel, STEP_SOURCE, NULL, &passed_fd, error) < 0)
        return -1;
    int tree = copy_source(rootfs, mount, AT_FDCWD, mount->source, mount->recursive);

    if (tree < 0 && errno == EACCES && passed_fd >= 0)
        tree = copy_source(rootfs, mount, passed_fd, "", mount->recursive);
    return tree < 0 ? fail_errno(error, "cannot bind '%s'", mount->source) : tree;
}

int mounts_open(struct rootfs *rootfs, int channel, struct error *error)
{
    const struct config *config = rootfs->config;

    rootfs->trees = xcalloc(config->mount_count + 1, sizeof(int));
    for (size_t i = 0; i < config->mount_count; i++) {
        const struct oci_mount *mount = &config->mounts[i];

        rootfs->trees[i] = -1;
        if (config_leaves_out(config, mount->destination))
            continue;
        if (has_type(mount, "cgroup") && open_cgroups(rootfs, mount, error) < 0)
            return -1;
        if (mount->bind && (rootfs->trees[i] = open_bind(rootfs, mount, channel, error)) < 0)
            return -1;
    }
    return 0;
}

static bool has_option(const struct strings *options, const char *key)
{
    for (size_t i = 0; i < options->count; i += 2)
        if (streq(options->items[i], key))
            return true;
    return false;
}

static void add_option(struct strings *options, const char *key, const char *value)
{
    if (has_option(options, key))
        return;
    strings_add(options, key);
    strings_add(options, value);
}

static struct strings choose_options(const struct rootfs *rootfs, const struct oci_mount *mount)
{
    AUTO_CLOSE int there =
        has_type(mount, "tmpfs") ? target_open(rootfs->root, mount->destination, 0) : -1;
    const char *label = rootfs->config->mount_label;
    struct strings options = {0};
    struct stat status;

    for (size_t i = 0; i < mount->options.count; i++)
        strings_add(&options, mount->options.items[i]);
    if (there >= 0 && fstat(there, &status) == 0) {
        AUTO_FREE char *mode = xasprintf("%o", status.st_mode & ALLPERMS);

        add_option(&options, "mode", mode);
    }
    /* So that a disk is not even opened for writing. */
    if (mount->set & MOUNT_ATTR_RDONLY && mount->source && *mount->source == '/')
        add_option(&options, "ro", "");
    if (label && (has_type(mount, "tmpfs") || has_type(mount, "devpts")))
        add_option(&options, "context", label);
    return options;
}

/* Only the owner of the network namespace may mount a sysfs. Otherwise bind the host's. */
static int bind_host_sysfs(const struct rootfs *rootfs, const struct oci_mount *mount)
{
    struct oci_mount deep = *mount;

    deep.deep_set = deep.set;
    return copy_source(rootfs, &deep, AT_FDCWD, "/sys", true);
}

/* A tmpfs is made read-only last, since later mounts may need a mount point in it. */
static int make_new(const struct rootfs *rootfs, const struct oci_mount *mount)
{
    AUTO(strings_free) struct strings options = choose_options(rootfs, mount);
    unsigned deferred = has_type(mount, "tmpfs") ? MOUNT_ATTR_RDONLY : 0;
    int tree = mount_make(mount->type, mount->source ?: mount->type,
                          (const char *const *)options.items ?: (const char *[]){NULL},
                          (unsigned)mount->set & ~deferred);

    return tree < 0 && errno == EPERM && has_type(mount, "sysfs") ? bind_host_sysfs(rootfs, mount)
                                                                  : tree;
}

/* A joint hierarchy such as cpu,cpuacct also gets a link for each controller. */
static int place_hierarchy(const struct hierarchy *hierarchy, int tree, int holder)
{
    const char *name = *hierarchy->controllers ? hierarchy->controllers : "unified";

    name = after_prefix(name, "name=") ?: name;
    AUTO(strings_free) struct strings parts = strings_split(name, ',');

    if (mkdirat(holder, name, 0755) < 0 || mount_attach(tree, holder, name) < 0)
        return -1;
    for (size_t i = 0; parts.count > 1 && i < parts.count; i++)
        if (symlinkat(name, holder, parts.items[i]) < 0)
            return -1;
    return 0;
}

static bool has_only_v2(const struct rootfs *rootfs)
{
    return rootfs->cgroups.count == 1 && rootfs->cgroups.items[0].place.unified;
}

static int make_tree(struct rootfs *rootfs, size_t index)
{
    const struct oci_mount *mount = &rootfs->config->mounts[index];

    if (mount->bind)
        return take_fd(&rootfs->trees[index]);
    if (!has_type(mount, "cgroup"))
        return make_new(rootfs, mount);
    if (has_only_v2(rootfs))
        return take_fd(&rootfs->cgroup_trees[0]);
    return mount_new("tmpfs", (const char *[]){"mode", "755", NULL},
                     MOUNT_ATTR_NODEV | MOUNT_ATTR_NOEXEC);
}

/* With a link, an image could move /proc out from under its masks, or a volume over it. */
static int check_target(const struct rootfs *rootfs, const struct oci_mount *mount, int target,
                        struct error *error)
{
    const char *path = mount->destination;
    struct statfs system;

    if (fstatfs(target, &system) < 0)
        return fail_errno(error, "cannot examine it");
    if (target_is_root(rootfs->root, target))
        return fail(error, "it is the root itself");
    if (system.f_type != PROC_SUPER_MAGIC && system.f_type != SYSFS_MAGIC &&
        !has_type(mount, "proc") && !streq(path, "/sys") && !streq(path, "/dev"))
        return 0;
    AUTO_CLOSE int direct = target_open(rootfs->root, path, RESOLVE_NO_SYMLINKS);

    return direct < 0 ? fail(error, "a symbolic link leads there") : 0;
}

static int fill(struct rootfs *rootfs, const struct oci_mount *mount, int tree, int target)
{
    if (mount->copy_up)
        return copy_up(target, tree);
    if (!has_type(mount, "cgroup") || has_only_v2(rootfs))
        return 0;
    for (size_t i = 0; i < rootfs->cgroups.count; i++)
        if (place_hierarchy(&rootfs->cgroups.items[i], rootfs->cgroup_trees[i], tree) < 0)
            return -1;
    return 0;
}

/* The kernel only says EINVAL, so try each option by itself to find the bad one. */
static int fail_with_option(const struct oci_mount *mount, struct error *error)
{
    fail_errno(error, "cannot make the file system");
    for (size_t i = 0; error->number == EINVAL && !mount->bind && i < mount->options.count;
         i += 2) {
        const char *key = mount->options.items[i], *value = mount->options.items[i + 1];
        AUTO_CLOSE int context = fsopen(mount->type, FSOPEN_CLOEXEC);

        if (context >= 0 && mount_configure(context, key, value) < 0)
            return fail(error, "it does not take the option '%s%s%s'", key, *value ? "=" : "",
                        value);
    }
    return -1;
}

static int place(struct rootfs *rootfs, size_t index, struct error *error)
{
    const struct oci_mount *mount = &rootfs->config->mounts[index];
    AUTO_CLOSE int tree = make_tree(rootfs, index);
    struct mount_attr sharing = {.propagation = mount->propagation & ~(unsigned)MS_REC};
    struct stat status;

    if (tree < 0 || fstat(tree, &status) < 0)
        return fail_with_option(mount, error);
    AUTO_CLOSE int target = target_make(rootfs->root, mount->destination, S_ISDIR(status.st_mode));

    if (target < 0)
        return fail_errno(error, "cannot make the mount point");
    if (check_target(rootfs, mount, target, error) < 0)
        return -1;
    if (mount_attach(tree, target, "") < 0 ||
        (mount->propagation && change(tree, mount->propagation & MS_REC, sharing) < 0))
        return fail_errno(error, "cannot attach it");
    if (fill(rootfs, mount, tree, target) < 0)
        return fail_errno(error, "cannot fill it");
    if (mount->set & MOUNT_ATTR_RDONLY && (has_type(mount, "tmpfs") || has_type(mount, "cgroup")))
        rootfs->trees[index] = take_fd(&tree);
    return 0;
}

int mounts_place(struct rootfs *rootfs, struct error *error)
{
    for (size_t i = 0; i < rootfs->config->mount_count; i++) {
        const struct oci_mount *mount = &rootfs->config->mounts[i];

        if (!config_leaves_out(rootfs->config, mount->destination) && place(rootfs, i, error) < 0)
            return error_context(error, "cannot mount %s on '%s'",
                                 mount->bind ? mount->source : mount->type, mount->destination);
    }
    return 0;
}
