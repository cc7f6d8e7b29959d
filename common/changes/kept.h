/* The changes in an entry of the store, or in the layers of a sandbox that still runs. */
#pragma once

#include "changes/collect.h"

/* Once the sandbox has ended: lists the layers' changes in the entry, against the host's files as
 * they are now. Layers that lie elsewhere, in memory, are saved there as an archive. */
int kept_write(const struct stored *stored, bool as_archive, const struct collected **collected,
               struct error *error);

struct review;

/* Fills the set of a review, whose contents then come from `stored`. That is an entry which the
 * caller has locked, or has just the record and the layers of a sandbox that `is_running`. */
int kept_read(struct review *review, const struct stored *stored, bool is_running,
              struct error *error);
