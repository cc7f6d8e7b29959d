#include "base/extents.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/param.h>
#include <sys/sendfile.h>
#include <unistd.h>

#include "base/memory.h"

void extents_add(struct extents *extents, uint64_t offset, uint64_t length)
{
    struct extent *last = extents->count ? &extents->items[extents->count - 1] : NULL;

    if (last && last->offset + last->length == offset) {
        last->length += length;
    } else if (length) {
        extents->items = array_grow(extents->items, extents->count, sizeof(*extents->items));
        extents->items[extents->count++] = (struct extent){offset, length};
    }
}

int extents_find(struct extents *extents, int fd, const struct stat *status)
{
    *extents = (struct extents){0};
    if (status->st_blocks * S_BLKSIZE >= status->st_size) {
        extents_add(extents, 0, (uint64_t)status->st_size);
        return 0;
    }
    for (off_t hole = 0; hole < status->st_size;) {
        off_t data = lseek(fd, hole, SEEK_DATA);

        if (data < 0 || data >= status->st_size)
            return data >= 0 || errno == ENXIO ? 0 : -1;
        hole = lseek(fd, data, SEEK_HOLE);
        if (hole < 0)
            return -1;
        extents_add(extents, (uint64_t)data, (uint64_t)(MIN(hole, status->st_size) - data));
    }
    return 0;
}

bool extents_have_holes(const struct extents *extents, uint64_t size)
{
    return size && (!extents->count || extents->items[0].length != size);
}

static int copy_range(int from, off_t *at, uint64_t length, int to)
{
    enum { PIECE = 8 << 20 };

    while (length) {
        ssize_t moved = sendfile(to, from, at, MIN(length, PIECE));

        if (moved == 0)
            errno = EIO;
        if (moved <= 0)
            return -1;
        length -= (uint64_t)moved;
        /* The disk can then work on a large file while the rest is copied. */
        if (moved == PIECE)
            sync_file_range(to, 0, 0, SYNC_FILE_RANGE_WRITE);
    }
    return 0;
}

int extents_copy(const struct extents *extents, uint64_t size, int from, off_t packed, int to)
{
    for (size_t i = 0; i < extents->count; i++) {
        off_t offset = (off_t)extents->items[i].offset;

        if ((offset && lseek(to, offset, SEEK_SET) < 0) ||
            copy_range(from, packed < 0 ? &offset : &packed, extents->items[i].length, to) < 0)
            return -1;
    }
    return extents_have_holes(extents, size) ? ftruncate(to, (off_t)size) : 0;
}

void extents_free(struct extents *extents)
{
    free(extents->items);
    *extents = (struct extents){0};
}
