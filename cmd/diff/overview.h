/* The chosen changes as a user of git wants to see them: with renames found, new commits named, and
 * the files of .git and the ignored ones only counted. It decides what is shown, never what is
 * applied. What needs git or the host's folder is left out where those are missing. */
#pragma once

#include "cmd/diff/review.h"

/* git-command.c: runs git, by `command`, with no way to start another program or to reach the
 * network. Returns what it printed, also if it failed, or NULL. */
char *git_ask(const struct strings *command, const char *const *arguments, const char *input,
              size_t input_size, size_t *size);

/* fold.c: each sets `fold`, unless an operand has named the change or --apply would hold it back.
 * The host's rules say what is ignored, so that a sandbox cannot hide its work with new ones. */
void fold_git(struct review *review, bool hazards_too);
void fold_ignored(struct review *review);

/* renames.c: pairs deleted and added files that are not folded, and have half their lines or more
 * in common. */
void renames_find(struct review *review);

/* commits.c: "ID SUBJECT" for each commit that the chosen changes bring, newest first; hostile. */
struct strings commits_find(const struct review *review);

/* A file at or beneath one of `paths` that such a commit in the folder `repository` deletes or
 * empties, or NULL. */
char *commits_find_loss(const struct review *review, const char *repository,
                        const struct strings *paths);

/* Whether the change gets a line or a section of its own. */
static inline bool change_is_shown(const struct change *change)
{
    return change->chosen && !change->fold && !change->is_renamed;
}
