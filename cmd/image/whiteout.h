/* A whiteout removes files of lower layers, and never those of its own layer, whichever comes first
 * in the archive. whiteout_apply() returns -1 with errno. */
#pragma once

#include "cmd/image/cursor.h"
#include "cmd/image/key-set.h"

/* Records that the current layer has made `name` in the cursor's folder. */
void whiteout_exempt(struct key_set *fresh, const struct cursor *cursor, const char *name);

/* Removes `name` from the cursor's folder, or with NULL all its entries. */
int whiteout_apply(const struct key_set *fresh, const struct cursor *cursor, const char *name);
