/* Mounting a view, and making it the root. */
#pragma once

#include "core/jail/masking.h"
#include "core/jail/overlay.h"
#include "core/jail/sources.h"

struct private_space {
    uint64_t cap; /* in bytes, or 0 */

    /* The folder for the layers that are on disk: a detached mount, or -1. After root_enter() it is
     * the folder with the layers of --cow. */
    int layers;
    bool cow_on_disk, image_on_disk; /* the second is for the caches' layers too */
    bool caches_fell_back;           /* set by root_enter(); see caches.h */
    struct overlays overlays;        /* set by root_enter() */
    int mount;                       /* the space's own tmpfs; set by root_enter() */
};

/* Builds the view from `sources`, which must be complete and hold the procfs too, and enters
 * it. Afterwards `sources` holds a descriptor for each node that is a mount of its own. */
int root_enter(struct masking *masking, struct sources *sources, struct private_space *space,
               struct error *error);
