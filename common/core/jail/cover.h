/* Hiding a file again in a running sandbox, after the host has replaced it. */
#pragma once

#include "core/jail/identity.h"
#include "core/view/view.h"

/* Mounts the text `source` of a node over whatever is now at its path, from a child that
 * enters the jail's mount namespace, `mounts`. Returns 1 if the path cannot be reached now. */
int cover_again(int mounts, const struct identity *identity, const struct node *node,
                struct error *error);
