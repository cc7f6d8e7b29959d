/* What can be listed of a sandbox. One table gives the text and the JSON. */
#pragma once

#include "base/json-write.h"
#include "state/sandbox.h"
#include "state/usage.h"

struct row {
    const struct sandbox *sandbox;
    struct usage usage; /* zero unless a column is `live` */
    bool has_load;
    uint64_t load; /* in hundredths of a CPU, since the listing before */
};

struct cell;

struct column {
    const char *name; /* for options and, in capitals, the heading */
    const char *key;  /* in JSON */
    struct cell (*read)(const struct row *row);
    bool usual;               /* in the table when no columns are chosen */
    bool with_ended, watched; /* also shown with ended sandboxes; or in a repeated listing */
    bool numeric;             /* aligned to the right */
    bool live;                /* needs a scan of /proc */
};

/* NULL after the last. The first is the id. */
const struct column *column_at(size_t index);

/* Safe for a terminal and never empty: "-" stands for no value. */
char *column_text(const struct column *column, const struct row *row);

void column_put(struct json_writer *writer, const struct column *column, const struct row *row);
