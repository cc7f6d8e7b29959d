/* The state of one --apply, and its first half: writing each new file as a draft, under a
 * temporary name.
 *
 * A `top` is a change whose parent folder stays in place on the host. Its draft is written in that
 * folder, and holds the changes beneath it under their real names. So one rename for each top
 * applies the whole set. */
#pragma once

#include "cmd/diff/plan.h"

struct applier {
    const struct review *review;
    struct apply_step *steps;
    char *prefix; /* of the drafts' names */

    struct strings made; /* folders deleted on the host, which --force has made again */
    int *disks;          /* an open folder on each file system that is written to */
    size_t disk_count;

    /* The folder that was last opened by applier_open_parent(), and its path. */
    int parent;
    char *parent_path;
};

/* The name of the draft of the top `index`. After the rename, the replaced file has this name. */
char *draft_name(const struct applier *applier, size_t index);

/* Like open_parent() in the host's folder, but the applier owns the descriptor. */
int applier_open_parent(struct applier *applier, const char *path);

/* Makes a folder writable although its owner has made it read-only. Returns the mode to pass to
 * restore_mode(), or 0 if nothing was changed. */
mode_t make_writable(int folder);
void restore_mode(int folder, mode_t mode);

/* Keeps the setgid and sticky bits that the host gave the folder. Returns -1 with errno. */
int set_folder_mode(int parent, const char *name, mode_t mode);

/* Writes all drafts, and empties the spool. Stops early if a terminating signal is pending. */
int drafts_write(struct applier *applier, struct error *error);

/* Returns once all that has been written is on the disk. */
int applier_sync(const struct applier *applier, struct error *error);
