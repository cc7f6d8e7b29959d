/* Merging two layers of an overlay. */
#pragma once

/* Moves all that the folder `upper` holds into the folder `lower`, so that `lower` alone then shows
 * what both did. No overlay may be using either. After a kill or a failure the two together still
 * show the same. The caller needs the rights of the files' owner. Returns -1 with errno. */
int layer_merge(int upper, int lower);
