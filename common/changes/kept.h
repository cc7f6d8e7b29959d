/* The changes in an entry of the store, or in the layers of a sandbox that still runs. */
#pragma once

#include "changes/collect.h"

/* Call once the sandbox has ended: compares the layers with the host's files as they are now, and
 * writes the manifest into the entry. Layers that are held in memory are saved `as_archive`. */
int kept_write(const struct stored *stored, bool as_archive, const struct collected **collected,
               struct error *error);

struct review;

/* cmd/diff/kept-read.c: fills a review's set, whose contents then come from `stored`: an entry that
 * the caller has locked, or just the record and the layers of a sandbox that `is_running`. */
int kept_read(struct review *review, const struct stored *stored, bool is_running,
              struct error *error);
