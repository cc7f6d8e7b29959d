/* Checking every chosen change against the host, before any is applied. */
#pragma once

#include "cmd/diff/review.h"

struct apply_step {
    enum {
        STEP_SKIP, /* not chosen, done already, or a folder that must stay */
        STEP_PENDING,
    } state;
    size_t top; /* see draft.h: the change whose rename carries this one out */

    /* What the host has there. */
    enum file_type present;
    ino_t inode;
    off_t size;
    struct timespec modified;
    bool owned; /* it had something when the plan was made, which belonged to these */
    uid_t owner;
    gid_t group;
};

/* Returns a step for each change, and changes nothing. Complains of each one that cannot be
 * applied, and then fails. With `force` a conflict is no obstacle. */
struct apply_step *plan_make(const struct review *review, bool force, struct error *error);

/* Whether what is present goes, and is not just replaced by a node of its kind. */
bool step_removes(const struct apply_step *step, const struct change *change);

/* Whether a new node is made, and is not just a folder's new mode. */
bool step_creates(const struct apply_step *step, const struct change *change);
