/* Unified hunks, from diff(1). One run compares many files, since starting diff is slow. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "base/error.h"

struct text {
    char *data;
    size_t length;
};

struct pair {
    struct text before, after;
    bool wanted;       /* they differ, and hold no NUL */
    struct text hunks; /* the result: from the first "@@" on, within the returned memory */
};

/* Compares the wanted pairs. Returns memory for the caller to free, or NULL. */
char *hunks_make(struct pair *pairs, size_t count, struct error *error);
