/* How much memory there is for sandboxes. */
#pragma once

#include <stdint.h>

/* The cap on a sandbox for which none was given. Of the host's memory, or the limit of a cgroup
 * around the caller if that is less, it leaves a quarter, or 8 GiB if that is less. */
uint64_t default_memory_cap(void);
