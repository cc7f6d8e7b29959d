/* Work that must not change the tool's own process: each piece runs in a child. */
#pragma once

#include <stddef.h>
#include <sys/types.h>

/* Zeroed memory that children write their results to. munmap() frees it. */
void *jobs_share(size_t size);

/* Like fork(), but the child gets TERM when its parent dies. */
pid_t jobs_fork(void);

/* Calls `work` with each index below `count`, side by side, and waits for them all. A child may
 * die or never start, so its result must read as a failure until it has written it. */
void jobs_run(size_t count, void (*work)(size_t index, void *context), void *context);
