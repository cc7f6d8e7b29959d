/* runsc needs to be root, to mount and to make namespaces. So it runs in a user namespace beneath
 * the jail's, where the kernel locks the jail's mounts: none can be removed or made writable. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

#include "base/error.h"

/* Executes `arguments` in that namespace, with no environment, `input` (or /dev/null for -1) as
 * standard input, and `messages` as the other two streams. A failure after the return is written to
 * `messages`. With `many_ids` all of the jail's ids are mapped, and else only ours, as 0. */
pid_t nest_spawn(char **arguments, int input, int messages, bool many_ids, struct error *error);
