/* The connections that a sandbox was allowed, for the report. */
#pragma once

#include "net/traffic.h"

struct connections {
    struct traffic_entry *items; /* in the order of first use */
    size_t count;
    bool truncated;
};

void connections_free(struct connections *connections);

/* Replaces the list by a copy of `traffic`, which may be NULL. That is not trusted, and may change
 * meanwhile. An entry that is not valid is left out, and the list is then `truncated`. */
void connections_copy(struct connections *connections, const struct traffic *traffic);

/* The first writes what has been added since `before`, and the second reads that. */
void connections_write(const struct connections *connections, const struct connections *before,
                       int file);
void connections_read(struct connections *connections, int file);
