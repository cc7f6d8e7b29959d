/* The mount table of the calling process. */
#pragma once

#include <stddef.h>

struct mount_entry {
    const char *root;  /* the folder of the file system that is shown */
    const char *point; /* where it is shown */
    const char *type;
    const char *options; /* those of the superblock */
};

struct mount_table {
    struct mount_entry *entries;
    size_t count;
};

/* Read on the first call and kept. NULL, with errno set, if it cannot be read. */
const struct mount_table *host_mounts(void);

/* The first mount point strictly beneath `path`, or NULL. */
const char *mount_beneath(const char *path);
