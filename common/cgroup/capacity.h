/* How much memory there is for sandboxes. */
#pragma once

#include <stdint.h>

/* The memory limit of a sandbox that was given none: the total, less a quarter of it or 8 GiB,
 * whichever is less. The total is the host's memory, or a lower limit on the caller's cgroups. */
uint64_t default_memory_cap(void);
