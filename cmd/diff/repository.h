/* What applying changes to a git repository takes, beyond its files. */
#pragma once

#include "cmd/diff/review.h"

/* Fails if the choice has a part of a repository's changes without all that says how far its
 * rebase has come. */
int repository_check_rebase(const struct review *review, struct error *error);

/* One of the hidden files that the chosen changes stage or commit as empty or as deleted, or NULL.
 */
char *repository_find_lost(const struct review *review, const struct hiding *hiding);

/* Writes the new index of a repository with hidden files. Inside, git was told to skip the hidden
 * files; on the host it goes on as before. Returns -1 with errno. */
int repository_write_index(const struct review *review, const struct change *change, int to);
