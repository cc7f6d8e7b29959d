#include "changes/origins.h"

#include <errno.h>
#include <fcntl.h>
#include <stdint.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/file.h"
#include "core/jail/layers.h"

enum { PARTS = 3, LARGEST_FILE = 1 << 30 };
enum { HEADER_SIZE = sizeof(struct stamp) + PARTS * sizeof(uint32_t) };

struct stamp stamp_of(const struct stat *status)
{
    return (struct stamp){status->st_size, status->st_mtim.tv_sec, status->st_mtim.tv_nsec};
}

void origin_append(char **records, size_t *size, const struct origin *origin)
{
    const uint32_t sizes[PARTS] = {(uint32_t)strlen(origin->path) + 1,
                                   (uint32_t)origin->content_size, (uint32_t)origin->hidden_size};
    const size_t start = *size;

    *size += HEADER_SIZE + sizes[0] + sizes[1] + sizes[2];
    *records = xrealloc(*records, *size, 1);
    char *next = mempcpy(*records + start, &origin->stamp, sizeof(origin->stamp));

    next = mempcpy(mempcpy(next, sizes, sizeof(sizes)), origin->path, sizes[0]);
    memcpy(mempcpy(next, origin->content ?: "", sizes[1]), origin->hidden ?: "", sizes[2]);
}

int origin_write(int file, const struct origin *origin)
{
    AUTO_FREE char *record = NULL;
    size_t size = 0;

    origin_append(&record, &size, origin);
    errno = ENOSPC;
    return write(file, record, size) == (ssize_t)size ? 0 : -1;
}

static int by_path(const void *left, const void *right)
{
    return strcmp(((const struct origin *)left)->path, ((const struct origin *)right)->path);
}

static int by_path_and_age(const void *left, const void *right)
{
    const struct origin *one = left, *other = right;

    return by_path(one, other) ?: one->path < other->path ? -1 : 1;
}

struct origins origins_read(int folder)
{
    size_t left = 0;
    struct origins origins = {.data = read_file(folder, ORIGINS_FILE, LARGEST_FILE, &left)};
    uint32_t sizes[PARTS];
    struct stamp stamp;

    for (const char *next = origins.data; next && left >= HEADER_SIZE;) {
        memcpy(&stamp, next, sizeof(stamp));
        memcpy(sizes, next + sizeof(stamp), sizeof(sizes));
        uint64_t total = HEADER_SIZE + (uint64_t)sizes[0] + sizes[1] + sizes[2];
        const char *path = next + HEADER_SIZE;

        if (total > left || !sizes[0] || path[sizes[0] - 1] || (sizes[2] && next[total - 1]))
            break;
        origins.items = array_grow(origins.items, origins.count, sizeof(*origins.items));
        origins.items[origins.count++] = (struct origin){
            path, path + sizes[0], sizes[1], path + sizes[0] + sizes[1], sizes[2], stamp};
        next += total;
        left -= total;
    }
    if (origins.count)
        qsort(origins.items, origins.count, sizeof(*origins.items), by_path_and_age);
    for (struct origin *later = origins.items + origins.count;
         origins.count && --later > origins.items;)
        if (!later[-1].content_size && by_path(later, later - 1) == 0) {
            later[-1].content = later->content;
            later[-1].content_size = later->content_size;
        }
    return origins;
}

const struct origin *origins_find(const struct origins *origins, const char *path)
{
    const struct origin key = {.path = path};
    const struct origin *found =
        origins->count ? bsearch(&key, origins->items, origins->count, sizeof(key), by_path) : NULL;

    while (found && found > origins->items && streq(found[-1].path, path))
        found--;
    return found;
}

struct strings origin_hidden(const struct origin *origin)
{
    struct strings paths = {0};

    for (size_t at = 0; at < origin->hidden_size; at += strlen(origin->hidden + at) + 1)
        strings_add(&paths, origin->hidden + at);
    return paths;
}
