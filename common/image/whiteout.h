/* Whiteouts remove what lower layers put there, and never what their own layer did, whichever of
 * the two comes first in the archive. These return -1 with errno. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "image/cursor.h"

/* The names that a layer has made so far: eight bytes for each. Zero is the empty set. */
struct fresh_names {
    uint64_t *slots;
    size_t count, room;
};

void fresh_names_add(struct fresh_names *fresh, const struct cursor *cursor, const char *name);
void fresh_names_free(struct fresh_names *fresh);

/* Of one name in the cursor's folder, or with NULL of all. */
int whiteout_apply(const struct fresh_names *fresh, const struct cursor *cursor, const char *name);
