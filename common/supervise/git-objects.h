/* Copying git's objects from a folder that a sandbox writes to. See quarantine.h. */
#pragma once

#include "base/clock.h"
#include "base/error.h"
#include "base/strings.h"

struct object_copier {
    int from, to;             /* folders laid out as .git/objects */
    usec_t last_began;        /* of the last call without a failure, or 0 */
    struct strings bad_packs; /* which are not tried again */
};

/* Copies the loose objects and the packs that `to` lacks. After a failure it copies what it can. */
int objects_copy(struct object_copier *copier, struct error *error);
