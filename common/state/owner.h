/* Reading and removing all that a sandbox has made, whatever its modes and owners. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

#include "base/error.h"

/* Like fork(), but the child can access all such files. It ends with its parent.
 * `has_subordinate_ids` says whether the sandbox had the caller's subordinate ids. */
pid_t fork_as_owner(bool has_subordinate_ids);

/* Calls `work` in such a child. Results must go to descriptors or to shared memory. */
int run_as_owner(bool has_subordinate_ids, int (*work)(void *context, struct error *error),
                 void *context, struct error *error);
