/* Merging two layers of an overlay. */
#pragma once

#include <stdbool.h>

/* Moves all that the folder `upper` holds into the folder `lower`, so that `lower` alone then shows
 * what both did. No overlay may be using either. After a kill or a failure the two together still
 * show the same. The caller needs the rights of the files' owner. Returns -1 with errno.
 *
 * With `forgets_removals`, what `upper` has removed is gone from `lower`, but shows again if it
 * lies beneath both. */
int layer_merge(int upper, int lower, bool forgets_removals);
