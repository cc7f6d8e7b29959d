/* An ordinary user's subordinate ids, mapped by the host's newuidmap and newgidmap. */
#pragma once

#include <sys/types.h>

#include "base/error.h"

/* Maps the caller to 0 and its subordinate ids from 1 upwards in the namespace of `child`.
 * Returns 1 if it did, and 0, with nothing mapped, if the host gives no such ids. */
int subordinate_map(pid_t child, struct error *error);
