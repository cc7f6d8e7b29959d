/* Putting a container's root together, in its mount namespace and with a umask of 0. */
#pragma once

#include "cgroup/place.h"
#include "cmd/oci/config.h"

struct rootfs {
    const struct config *config;
    int root;
    int *trees; /* for each mount: a bind's source until it is placed, and then a tmpfs, or -1 */

    /* What a mount of the type cgroup shows. */
    struct hierarchies cgroups;
    int *cgroup_trees;
};

/* rootfs.c. Comes first, while the process has the caller's ids and cgroup namespace. */
int rootfs_open(struct rootfs *rootfs, const struct config *config, const char *path, int channel,
                struct error *error);

/* Masks paths and makes things read-only, once all is in place. */
int rootfs_restrict(const struct rootfs *rootfs, struct error *error);

int rootfs_enter(const struct rootfs *rootfs, struct error *error);

/* mounts.c. The first is for the creator, who opens sources in the mount namespace of `pid`. */
void mounts_pass_sources(const struct config *config, const char *bundle, pid_t pid, int channel);
int mounts_open(struct rootfs *rootfs, int channel, struct error *error);
int mounts_place(struct rootfs *rootfs, struct error *error);

/* nodes.c. The usual devices and links of /dev, and the config's own. */
int nodes_make(const struct rootfs *rootfs, struct error *error);
