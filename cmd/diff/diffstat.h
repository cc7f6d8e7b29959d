/* A summary of a patch, in the manner of `git diff --stat`. */
#pragma once

#include "cmd/diff/section.h"

struct diffstat {
    struct diffstat_row {
        char *name; /* escaped */
        bool is_binary;
        uint64_t added, removed; /* lines; for a binary file, the new size and the old */
    } * rows;
    size_t count;
};

/* Adds the row of a section. `pair` is as for section_write(), or NULL for a file that is too large
 * to compare. */
void diffstat_add(struct diffstat *stat, const struct section *section, const struct pair *pair);

void diffstat_write(const struct diffstat *stat, const struct patch_output *output);
void diffstat_free(struct diffstat *stat);
