/* --cow and --image: a folder of the host's under a private layer, which takes its changes.
 *
 * The layers lie in one store, as N/upper for the Nth node of the view that is `copied`. */
#pragma once

#include "jail/identity.h"
#include "view/view.h"

#define LAYER_STORE "layers"

/* Replaces the detached, read-only `*tree` with an overlay of it. The store is on the stage. */
int overlay_make(const struct view *view, const struct node *node, int *tree, struct error *error);

/* The path of a node's layer within the store. */
char *overlay_layer(const struct view *view, const struct node *node);
