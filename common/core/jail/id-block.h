/* Root's subordinate ids: a reserved range of host ids, with one ID_BLOCK for each runner. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

#include "base/error.h"

/* Whether `map`, the text of a uid_map, has all of these ids. */
bool id_map_covers(const char *map, unsigned long first, unsigned long count);

/* Sets `*first` to the start of a block that `map` covers, if possible one that no other process
 * has claimed; or to 0 if it covers none. The claim lasts until this process ends, and a second
 * call gives the same block. */
int id_block_claim(const char *map, uid_t *first, struct error *error);
