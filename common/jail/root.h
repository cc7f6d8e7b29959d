/* Mounting a view, and making it the root. */
#pragma once

#include "jail/shield.h"
#include "jail/sources.h"

struct private_space {
    uint64_t cap; /* in bytes, or 0 */

    /* The store of overlay.h: a detached mount, or -1 to keep it in this space. Afterwards it is
     * open if the view has layers. */
    int layers;
};

/* Builds the view from `sources`, which must be complete and hold the procfs too, and enters
 * it. Afterwards `sources` holds a descriptor for each node that is a mount of its own. */
int root_enter(struct shield *shield, struct sources *sources, struct private_space *space,
               struct error *error);
