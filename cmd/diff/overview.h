/* The chosen changes as a user of git wants to see them: renames are found, new commits are listed,
 * and files that are in .git or ignored are `folded`, or only counted. This affects what is shown,
 * never what is applied. A step is skipped if it lacks git or the host's folder. */
#pragma once

#include "cmd/diff/review.h"

/* git-command.c: runs git through `command`, set up to start no other program and to use no
 * network. Returns its stdout, even if it failed, or NULL. */
char *git_ask(const struct strings *command, const char *const *arguments, const char *input,
              size_t input_size, size_t *size);

/* fold.c: each sets `fold`, unless an operand has named the change or --apply would hold it back.
 * The host's ignore rules are used, so that a sandbox cannot hide its work with new rules. */
void fold_git(struct review *review, bool hazards_too);
void fold_ignored(struct review *review);

/* renames.c: pairs deleted and added files that are not folded, and have half their lines or more
 * in common. */
void renames_find(struct review *review);

/* commits.c: "ID SUBJECT", untrusted, for each commit that the chosen changes add; newest first. */
struct strings commits_find(const struct review *review);

/* A file at or beneath one of `paths` that a new commit in the folder `repository` deletes or
 * empties, or NULL. */
char *commits_find_loss(const struct review *review, const char *repository,
                        const struct strings *paths);

/* Whether the change gets a line or a section of its own. */
static inline bool change_is_shown(const struct change *change)
{
    return change->chosen && !change->fold && !change->is_renamed;
}
