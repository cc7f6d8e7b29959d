/* The size of relayed pipes. */
#pragma once

#include <fcntl.h>
#include <stdint.h>

enum { BULK_PIPE_SIZE = 1 << 20 };

/* Counts `amount` more bytes, and enlarges both pipes when a stream proves to be bulk data.
 * Not before: the kernel rations pipe space for each user. */
static inline void pipe_count(uint64_t *moved, size_t amount, int from, int to)
{
    if (*moved < BULK_PIPE_SIZE && *moved + amount >= BULK_PIPE_SIZE) {
        fcntl(from, F_SETPIPE_SZ, BULK_PIPE_SIZE);
        fcntl(to, F_SETPIPE_SZ, BULK_PIPE_SIZE);
    }
    *moved += amount;
}
