/* Putting a container's root together, in its mount namespace and with a umask of 0. */
#pragma once

#include "cgroup/place.h"
#include "cmd/oci/config.h"

struct rootfs {
    const struct config *config;
    int root;
    int *trees; /* per mount: a bind's source until placed, then a tmpfs to make read-only; or -1 */

    /* The hierarchies for a mount of the type cgroup. */
    struct hierarchies cgroups;
    int *cgroup_trees;
};

/* rootfs.c. Call it first, while the process has the caller's ids and cgroup namespace. */
int rootfs_open(struct rootfs *rootfs, const struct config *config, const char *path, int channel,
                struct error *error);

/* Applies the masked and read-only paths, once all mounts are in place. */
int rootfs_restrict(const struct rootfs *rootfs, struct error *error);

int rootfs_enter(const struct rootfs *rootfs, struct error *error);

/* mounts.c. The creator calls the first, to open bind sources in the mount namespace of `pid`. */
void mounts_pass_sources(const struct config *config, const char *bundle, pid_t pid, int channel);
int mounts_open(struct rootfs *rootfs, int channel, struct error *error);
int mounts_place(struct rootfs *rootfs, struct error *error);

/* nodes.c. The usual devices and links of /dev, and the config's own. */
int nodes_make(const struct rootfs *rootfs, struct error *error);
