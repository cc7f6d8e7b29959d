/* The parts of a file that hold data. What lies between them is a hole, which reads as zeros. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/stat.h>

struct extents {
    struct extent {
        uint64_t offset, length;
    } * items; /* in order, and none is empty */
    size_t count;
};

/* Appends an extent that lies after the others, and merges it with the last if they touch. */
void extents_add(struct extents *extents, uint64_t offset, uint64_t length);

/* Finds the extents of an open file. Returns -1 with errno. */
int extents_find(struct extents *extents, int fd, const struct stat *status);

bool extents_have_holes(const struct extents *extents, uint64_t size);

/* Fills the new file `to` from `from`, and leaves the same holes. With a `packed` offset of 0 or
 * more, the extents lie in `from` one after another from there. Returns -1 with errno. */
int extents_copy(const struct extents *extents, uint64_t size, int from, off_t packed, int to);

void extents_free(struct extents *extents);
