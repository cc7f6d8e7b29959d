/* The host's git repositories: where their folders are, and what they track. */
#pragma once

#include "core/view/view.h"

/* The nearest .git beside `path` or beside a folder above it, or NULL. */
char *git_entry_above(const char *path);

/* Resolves the path that the file `pointer` holds after `prefix`. */
int git_pointer_follow(const char *pointer, const char *prefix, struct place *target);

/* The folder that the .git at `entry` is, or names. */
int git_folder_find(const char *entry, struct place *folder);

enum tracking {
    UNTRACKED, /* or staged as empty, as a hidden file would be */
    TRACKED,   /* a folder: it has a tracked file. A file: it is as it was staged */
    TRACKED_AND_CHANGED,
};

/* Stat data is quick to compare, but a sandbox that can write the file can forge it. */
enum comparison { COMPARE_STAT, COMPARE_CONTENT };

/* The tracking state of each of the sorted `paths`. A folder's path ends in a slash. */
enum tracking *git_tracking(const struct strings *paths, enum comparison comparison);
