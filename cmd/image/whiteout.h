/* Whiteouts remove what lower layers put there, and never what their own layer did, whichever of
 * the two comes first in the archive. These return -1 with errno. */
#pragma once

#include "cmd/image/cursor.h"
#include "cmd/image/key-set.h"

/* Notes that the layer has made that name in the cursor's folder. */
void whiteout_exempt(struct key_set *fresh, const struct cursor *cursor, const char *name);

/* Of one name in the cursor's folder, or with NULL of all. */
int whiteout_apply(const struct key_set *fresh, const struct cursor *cursor, const char *name);
