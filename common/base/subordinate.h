/* An ordinary user's subordinate ids, mapped by the host's newuidmap and newgidmap. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

#include "base/error.h"
#include "base/id-map.h"

/* The most subordinate ids that a sandbox takes, from a user's range or root's reserved range. */
enum { ID_BLOCK = 65536 };

/* Maps the caller to 0 and its subordinate ids from 1 upwards in the namespace of `child`.
 * Returns 1 if it did, and 0, with nothing mapped, if the host gives no such ids. */
int subordinate_map(pid_t child, struct error *error);

/* Has newuidmap or newgidmap write `map`, which is in the kernel's format. */
bool subordinate_write(pid_t child, enum id_kind kind, const char *map);
