/* The files of an archive that holds images, each kept as a blob. */
#pragma once

#include "cmd/image/ingest.h"

struct member {
    char *path;
    char *target; /* of a link; else NULL */
    struct descriptor blob;
};

struct members {
    struct member *items;
    size_t count;
};

/* Returns 1, or 0 if the archive turns out to be a root file system instead. */
int members_read(struct members *members, struct ingest *ingest, int fd, struct error *error);

/* Follows links. NULL if there is no such file. */
const struct descriptor *members_find(const struct members *members, const char *path);

void members_free(struct members *members);
