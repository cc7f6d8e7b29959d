/* Image disks: a stored image's tree as an uncompressed EROFS file system, for a guest to mount as
 * the lower layer of its root. They are kept in the cache's folder IMAGE_DISKS (image/store.h),
 * under a cap of their own, so that disks and templates never evict each other.
 *
 * A disk has the owners that the tree shows in the jail, so an image has one for each mapping of
 * ids. The key covers this format's version too, so there is nothing to migrate: a disk that is no
 * longer asked for ages out. */
#pragma once

#include "core/jail/identity.h"
#include "core/view/view.h"
#include "state/entry.h"

/* Finds the disk of `root`, the first node of a view of an image that the caller holds, or makes
 * it. `identity` is the jail's, before sources_prepare() has seen it.
 *
 * Returns 1 with `disk` open, which keeps it from eviction until this process ends. Returns 0, with
 * the reason in `error`, if there can be no disk, and the tree must be shared as files. Fails if
 * the cap is misspelled, or if a disk is to be made and mkfs.erofs is missing. */
int image_disk_get(struct cache_entry *disk, const struct node *root,
                   const struct identity *identity, struct error *error);
