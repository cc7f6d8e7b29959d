/* Covering a file in a sandbox that runs already. */
#pragma once

#include "core/jail/identity.h"
#include "core/view/view.h"

/* Mounts what a node that is FROM_HIDING shows on whatever is at its path now, by way of a child
 * that enters the jail's mount namespace, `mounts`. Returns 1 if the path cannot be reached now. */
int cover_again(int mounts, const struct identity *identity, const struct node *node,
                struct error *error);
