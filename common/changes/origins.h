/* The file `origins` beside a layer: the host's files that the sandbox has changed, each recorded
 * just before its first change. The layer alone cannot tell a new file from a changed one that the
 * host has deleted since, nor whether the host has put another file at that path.
 *
 * A record starts with a struct stamp and three 32-bit sizes, in the host's byte order. Then come
 * those three parts: the path, with its NUL; the old content, if the file is git's index; and the
 * paths that were hidden from that repository, each with its NUL. */
#pragma once

#include <stdint.h>
#include <sys/stat.h>

#include "base/strings.h"

struct origin {
    const char *path;
    const char *content;
    size_t content_size;
    const char *hidden;
    size_t hidden_size;
    struct stamp {
        int64_t size, seconds, nanoseconds; /* the last two are its modification time */
    } stamp;
};

struct stamp stamp_of(const struct stat *status);

struct origins {
    char *data;
    struct origin *items; /* sorted by path, and for one path oldest first */
    size_t count;
};

/* Appends a record to a buffer. */
void origin_append(char **records, size_t *size, const struct origin *origin);

/* Appends a record to the file, in one write. Returns -1 with errno. */
int origin_write(int file, const struct origin *origin);

/* Reads the file in a layer's folder, up to the first damaged record. */
struct origins origins_read(int folder);

/* The oldest record of `path`, with the content of the oldest that has any; or NULL. */
const struct origin *origins_find(const struct origins *origins, const char *path);

struct strings origin_hidden(const struct origin *origin);
