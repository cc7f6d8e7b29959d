/* Finding, or making, a v2 cgroup beneath which a sandbox's can go. */
#pragma once

#include "cgroup/place.h"

struct unified_parent {
    char *folder;         /* NULL if there is none */
    unsigned controllers; /* those that its children get */
    bool borrowed;        /* it wants leaf_close() after the run */
    struct error why;     /* why there is none, or why it lacks a controller that it has */
};

/* `own` is the caller's v2 cgroup. Only the `needed` controllers are worth trouble; the
 * rest of `wanted` are taken if they come along. The caller may end up in another cgroup. */
void unified_find_parent(const struct cgroup_request *request, const struct cgroup_place *own,
                         unsigned wanted, unsigned needed, struct unified_parent *parent);
