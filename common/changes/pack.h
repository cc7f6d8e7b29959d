/* Writing the archive of sbx-changes(5). */
#pragma once

#include "changes/change.h"

/* Gives a scanned set its hashes and hard links, and writes it to the collection's archive. */
int changes_pack(struct changeset *set, const struct collection *collection, struct error *error);
