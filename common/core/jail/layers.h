/* The folder that holds a sandbox's private layers. It outlives the sandbox in the store.
 *
 *   N/upper, N/work   the overlay's folders for the Nth grant of --cow in the view, from 0
 *   N/origins         see changes/origins.h
 *   image/            the same for an image, without origins */
#pragma once

#define IMAGE_LAYER "image"
#define ORIGINS_FILE "origins"

/* What an overlay with `userxattr` sets on a folder of its upper layer: if that was copied up from
 * the lower one, and if nothing of the lower one shows in it. */
#define OVERLAY_ORIGIN "user.overlay.origin"
#define OVERLAY_OPAQUE "user.overlay.opaque"
