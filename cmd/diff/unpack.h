/* Reading the archive of sbx-changes(5), which is untrusted. */
#pragma once

#include "changes/change.h"

/* Fills an empty set from a tar, which gzip or zstd may have compressed, and checks every entry
 * against the manifest. Unless `spool` is -1, the contents go there. `limit` caps their size; 0
 * selects the default. */
int changes_unpack(struct changeset *set, int archive, int spool, uint64_t limit,
                   struct error *error);
