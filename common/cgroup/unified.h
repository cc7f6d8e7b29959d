/* Finding, or making, a v2 cgroup to be the parent of a sandbox's cgroup. */
#pragma once

#include "cgroup/place.h"

struct unified_parent {
    char *folder;         /* NULL if there is none */
    unsigned controllers; /* those that its children get */
    bool borrowed;        /* call leaf_close() on it after the run */
    struct error why;     /* why there is no parent, or why a controller could not be enabled */
};

/* `own` is the caller's v2 cgroup. Processes are moved only for the `needed` controllers; the rest
 * of `wanted` are used if available. The caller may end up in another cgroup. */
void unified_find_parent(const struct cgroup_request *request, const struct cgroup_place *own,
                         unsigned wanted, unsigned needed, struct unified_parent *parent);
