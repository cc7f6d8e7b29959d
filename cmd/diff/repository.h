/* Extra checks and steps for applying changes to a git repository. */
#pragma once

#include "cmd/diff/review.h"

/* Fails if some of a repository's changes are chosen without all the files that hold the state of
 * its unfinished rebase. */
int repository_check_rebase(const struct review *review, struct error *error);

/* A hidden file that the chosen changes stage or commit as empty or deleted, or NULL. */
char *repository_find_lost(const struct review *review, const struct hiding *hiding);

/* Writes the new index of a repository with hidden files. In the sandbox those were marked
 * skip-worktree; this restores the host's flags for them. Returns -1 with errno. */
int repository_write_index(const struct review *review, const struct change *change, int to);
