/* Mounting a view, and making it the root. */
#pragma once

#include "jail/shield.h"
#include "jail/sources.h"

/* Builds the view from `sources`, which must be complete and hold the procfs too, and enters
 * it. Afterwards `sources` holds a descriptor for each node that is a mount of its own.
 * `disk` caps the private space; 0 does not. */
int root_enter(struct shield *shield, struct sources *sources, uint64_t disk, struct error *error);
