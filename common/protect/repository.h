/* The host's git repositories: where their folders are, and what they track. */
#pragma once

#include "core/view/view.h"

/* The nearest .git beside `path` or beside a folder above it, or NULL. */
char *git_entry_above(const char *path);

/* Resolves the path that the file `pointer` holds after `prefix`. */
int git_pointer_follow(const char *pointer, const char *prefix, struct place *target);

/* The folder that the .git at `entry` is, or names. */
int git_folder_find(const char *entry, struct place *folder);

/* A checkout's git folder, and the one with the objects, branches and settings. They differ for a
 * linked worktree. */
struct git_folders {
    struct place own, common;
};

/* Finds those of the checkout at `top`. A sandbox or an archive can put a .git anywhere, so one
 * that leads elsewhere counts only if the folder there points back at `top`. */
bool git_folders_find(const char *top, struct git_folders *folders);
void git_folders_free(struct git_folders *folders);

/* The top of the checkout that `folder`, a path without links, is or lies in; or NULL. */
char *git_checkout_around(const char *folder);

enum tracking {
    UNTRACKED,
    STAGED_EMPTY, /* as git add -f leaves a hidden file; with skip-worktree it is UNTRACKED */
    TRACKED,      /* a folder: it has a tracked file. A file: it is as it was staged */
    TRACKED_AND_CHANGED,
};

/* Stat data is quick to compare, but a sandbox that can write the file can forge it. */
enum comparison { COMPARE_STAT, COMPARE_CONTENT };

/* The tracking state of each of the sorted `paths`. A folder's path ends in a slash. */
enum tracking *git_tracking(const struct strings *paths, enum comparison comparison);
