/* Sandboxes as a table or as JSON. */
#pragma once

#include <stdio.h>

#include "state/sandbox.h"

struct listing_format {
    bool json;
    bool no_headings;
    size_t width; /* the last column of a table is cut to fit this; 0: never */

    /* Indexes for column_at(). With none, a table has the usual columns and JSON has all. */
    const size_t *columns;
    size_t column_count;
};

/* Reads /proc, once, only if a column needs it. A failed write shows in ferror(out). */
void listing_write(FILE *out, const struct sandboxes *list, const struct listing_format *format);
