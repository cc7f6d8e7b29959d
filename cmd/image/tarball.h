/* Reading a tar archive that may be compressed. One jailed child decompresses and hashes it, and
 * another parses it, while the caller deals with the entries. */
#pragma once

#include <sys/types.h>

#include "changes/digest.h"
#include "changes/tar-reader.h"

struct inflation;

struct tarball {
    struct tar_reader reader;
    struct inflation *inflation;
    pid_t child;
    int pipe;
};

/* Reads `fd` from its start; its offset shows the progress. `limit` caps the unpacked bytes. */
int tarball_open(struct tarball *tarball, int fd, uint64_t limit, struct error *error);

/* Returns 1 with an entry, or 0 at the end. */
int tarball_next(struct tarball *tarball, struct archive_entry **entry, struct error *error);

/* Returns 1 with a piece of the entry, or 0 at its end. */
int tarball_read(struct tarball *tarball, const void **data, size_t *length, off_t *offset,
                 struct error *error);

/* After the last entry: gets the digest of the whole uncompressed archive. */
int tarball_finish(struct tarball *tarball, bool needs_end_mark, struct digest_text *digest,
                   struct error *error);

void tarball_close(struct tarball *tarball);

/* An entry's path without "." and extra slashes; "" for the top. NULL if it has "..". */
char *tarball_path(const char *name);
