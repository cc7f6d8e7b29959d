/* The state of one --apply, and its first half: writing every new node under another name.
 *
 * A change whose folder stays on the host is a `top`. Its draft lies beside its place, and holds
 * the changes beneath it under their own names. So one rename for each top does all the rest. */
#pragma once

#include "cmd/diff/plan.h"

struct applier {
    const struct review *review;
    struct apply_step *steps;
    char *prefix; /* of the drafts' names */

    struct strings made; /* folders that the host has lost and --force has made again */
    int *disks;          /* an open folder on each file system that is written to */
    size_t disk_count;

    /* The folder that was last opened by applier_open_parent(), and its path. */
    int parent;
    char *parent_path;
};

/* The name of the draft of top number `index`. After the rename, that of what it has replaced. */
char *draft_name(const struct applier *applier, size_t index);

/* As open_parent() in the host's folder, but the descriptor stays the applier's. */
int applier_open_parent(struct applier *applier, const char *path);

/* Makes a folder writable although its owner has made it read-only, until close_up(). Returns the
 * mode to give that, or 0. */
mode_t open_up(int folder);
void close_up(int folder, mode_t mode);

/* Keeps the setgid and sticky bits that the host gave the folder. Returns -1 with errno. */
int set_folder_mode(int parent, const char *name, mode_t mode);

/* Uses up the spool. Stops early if a signal that ends programs is pending. */
int drafts_write(struct applier *applier, struct error *error);

/* Returns once all that has been written is on the disk. */
int applier_sync(const struct applier *applier, struct error *error);
