/* An ordinary user's subordinate ids, mapped by the host's newuidmap and newgidmap. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

#include "base/error.h"
#include "base/id-map.h"

/* How many host ids a sandbox takes at most: subordinate ones, or root's spare ones. */
enum { ID_BLOCK = 65536 };

/* Maps the caller to 0 and its subordinate ids from 1 upwards in the namespace of `child`.
 * Returns 1 if it did, and 0, with nothing mapped, if the host gives no such ids. */
int subordinate_map(pid_t child, struct error *error);

/* Has the helper write a uid_map or a gid_map, given as the kernel takes it. */
bool subordinate_write(pid_t child, enum id_kind kind, const char *map);
