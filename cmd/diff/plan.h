/* Checking every chosen change against the host, before any is applied. */
#pragma once

#include "cmd/diff/review.h"

struct apply_step {
    enum {
        STEP_SKIP, /* not chosen, done already, or a folder that must stay */
        STEP_PENDING,
    } state;
    size_t top; /* the change whose rename also applies this one; see draft.h */

    /* What the host has at the path. */
    enum file_type present;
    ino_t inode;
    off_t size;
    struct timespec modified;
    bool owned; /* a file was there when the plan was made, with this owner and group */
    uid_t owner;
    gid_t group;
};

/* Returns a step for each change, and modifies nothing. Reports each change that cannot be applied,
 * and then fails. With `force`, conflicts with the host's changes are ignored. */
struct apply_step *plan_make(const struct review *review, bool force, struct error *error);

/* Whether the host's file is deleted, or changes from a folder to a non-folder or back. */
bool step_removes(const struct apply_step *step, const struct change *change);

/* Whether the step makes a new file of any type, and does not just set a folder's mode. */
bool step_creates(const struct apply_step *step, const struct change *change);
