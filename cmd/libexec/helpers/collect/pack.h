/* Writing the archive of sbx-changes(5). */
#pragma once

#include "cmd/libexec/helpers/collect/scan.h"

/* Gives the new files of a scanned set their hashes, and writes it to the collection's archive. */
int changes_pack(struct changeset *set, const struct collection *collection,
                 const struct layer *layers, struct error *error);
