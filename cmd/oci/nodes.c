/* The devices of a container. */
#include <errno.h>
#include <fcntl.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include "base/file.h"
#include "base/path.h"
#include "cmd/oci/rootfs.h"
#include "cmd/oci/target.h"
#include "core/jail/stage.h"

static const struct usual_node {
    const char *path;
    unsigned major, minor;
} usual_nodes[] = {
    {"/dev/null", 1, 3},   {"/dev/zero", 1, 5},    {"/dev/full", 1, 7},
    {"/dev/random", 1, 8}, {"/dev/urandom", 1, 9}, {"/dev/tty", 5, 0},
};

static const char *const usual_links[][2] = {
    {"ptmx", "pts/ptmx"},          {"fd", "/proc/self/fd"},       {"stdin", "/proc/self/fd/0"},
    {"stdout", "/proc/self/fd/1"}, {"stderr", "/proc/self/fd/2"},
};

static bool is_node(const struct stat *status, const struct oci_node *node)
{
    return (status->st_mode & S_IFMT) == (node->mode & S_IFMT) && status->st_rdev == node->number;
}

/* A user namespace cannot make device nodes, so bind the host's node of that name. */
static int bind_host_node(int folder, const char *name, const struct oci_node *node)
{
    AUTO_CLOSE int tree = mount_copy(AT_FDCWD, node->path);
    struct stat status;

    if (tree < 0 || fstat(tree, &status) < 0 || !is_node(&status, node)) {
        errno = EPERM;
        return -1;
    }
    return mknodat(folder, name, S_IFREG, 0) < 0 ? -1 : mount_attach(tree, folder, name);
}

/* Replaces the image's file, which is untrusted. Keeps a mount, which the config asked for. */
static int make_node(int root, const struct oci_node *node, struct error *error)
{
    AUTO_FREE char *path = path_join("/", node->path);
    AUTO_FREE char *above = path_parent(path);
    AUTO_CLOSE int folder = target_make(root, above, true);
    const char *name = path_name(path);
    struct stat status;

    if (folder >= 0 && fstatat(folder, name, &status, AT_SYMLINK_NOFOLLOW) == 0 &&
        (is_node(&status, node) || (unlinkat(folder, name, 0) < 0 && errno == EBUSY)))
        return 0;
    int made = folder < 0 ? -1 : mknodat(folder, name, node->mode, node->number);

    if (made == 0 && (node->uid || node->gid))
        made = fchownat(folder, name, node->uid, node->gid, AT_SYMLINK_NOFOLLOW);
    else if (made < 0 && errno == EPERM)
        made = bind_host_node(folder, name, node);
    return made < 0 ? fail_errno(error, "cannot make the device '%s'", path) : 0;
}

static bool has_hosts_devices(const struct config *config)
{
    for (size_t i = config->mount_count; i-- > 0;)
        if (streq(config->mounts[i].destination, "/dev"))
            return config->mounts[i].bind || streq(config->mounts[i].type, "devtmpfs");
    return false;
}

static int make_links(int root, struct error *error)
{
    AUTO_CLOSE int folder = target_open(root, "/dev", 0);

    for (size_t i = 0; i < COUNT(usual_links); i++)
        if (symlinkat(usual_links[i][1], folder, usual_links[i][0]) < 0 && errno != EEXIST)
            return fail_errno(error, "cannot make '/dev/%s'", usual_links[i][0]);
    return 0;
}

/* Makes mount points for a guest's kernel now, since the root may become read-only. */
static void make_guests_places(int root)
{
    static const char *const places[] = {"dev", "proc", "sys"};

    for (size_t i = 0; i < COUNT(places); i++)
        mkdirat(root, places[i], 0755);
}

int nodes_make(const struct rootfs *rootfs, struct error *error)
{
    const struct config *config = rootfs->config;

    if (config->tier != TIER_PROCESS)
        make_guests_places(rootfs->root);
    if (config->tier != TIER_PROCESS || has_hosts_devices(config))
        return 0;
    for (const struct usual_node *row = usual_nodes; row < usual_nodes + COUNT(usual_nodes);
         row++) {
        struct oci_node node = {
            .path = row->path, .mode = S_IFCHR | 0666, .number = makedev(row->major, row->minor)};

        if (make_node(rootfs->root, &node, error) < 0)
            return -1;
    }
    /* The host's ptmx would hand out the host's terminals. */
    for (size_t i = 0; i < config->node_count; i++)
        if (!streq(config->nodes[i].path, "/dev/ptmx") &&
            make_node(rootfs->root, &config->nodes[i], error) < 0)
            return -1;
    return make_links(rootfs->root, error);
}
