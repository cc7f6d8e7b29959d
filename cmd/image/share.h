/* Images that have a layer in common keep one copy of its files. */
#pragma once

#include "image/facts.h"
#include "image/store.h"

/* Replaces each file of `root` by a hard link to an identical file in the stored image that starts
 * with the most of the same layers. A file that cannot be shared stays as it is. */
void share_files(const struct image_store *store, const struct facts *facts, int root, int work);
