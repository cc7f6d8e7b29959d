/* Sandboxes as a table or as JSON. */
#pragma once

#include <stdio.h>

#include "base/json-write.h"
#include "state/sandbox.h"

/* The CPU times at the previous listing, for working out the load. Starts zeroed. */
struct listing_memory {
    struct strings cpu; /* ID=MICROSECONDS */
    usec_t when;
};

struct listing_format {
    bool json;
    bool no_headings;
    size_t width; /* the last column of a table is cut to fit this; 0: never */

    /* Indexes for column_at(). With none, a table has the usual columns and JSON has all. */
    const size_t *columns;
    size_t column_count;

    struct listing_memory *memory; /* for a repeated listing, with one-line JSON; or NULL */
};

/* Reads /proc, once, only if a column needs it. A failed write shows in ferror(out). */
void listing_write(FILE *out, const struct sandboxes *list, const struct listing_format *format);

/* Writes an object for each sandbox, with the keys of sbx-ls --json. */
void listing_put(struct json_writer *writer, const struct sandboxes *list);
