/* The private layers of --cow, as the jail makes them and the collector reads them. */
#pragma once

#include "core/jail/layers.h"
#include "store/store.h"

/* What the jail makes in a layer while it replaces a file or a folder, and a kill may leave there.
 * `journal` is a link to the name of that folder. */
struct temporary_names {
    char file[32], folder[32], journal[32];
};

struct temporary_names temporary_names(const char *sandbox_id);

/* Opens the upper folder of layer `number`. Returns -1 with errno. */
int layer_open_upper(const struct stored *stored, size_t number, int flags);

/* A quick test: whether the layers are surely empty. */
bool layers_are_empty(const struct stored *stored);
