/* What applying changes to a git repository takes, beyond its files. */
#pragma once

#include "changes/review.h"

/* The length of the start of `path` that names a folder .git, or 0 if it lies in none. */
size_t git_folder_length(const char *path);

/* Fails if the choice has a part of a repository's changes without all that says how far its
 * rebase has come. */
int repository_check_rebase(const struct review *review, struct error *error);

/* For a change to an index with `hidden` paths: one of those files that is now staged as empty,
 * and is not on the host. NULL if there is none. */
char *repository_find_emptied(const struct review *review, const struct change *change);

/* Writes the new content of such a change. Inside, git was told to skip the hidden files; on the
 * host it goes on as before. Returns -1 with errno. */
int repository_write_index(const struct review *review, const struct change *change, int to);
