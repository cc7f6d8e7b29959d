/* Shared libraries that only some runs need. Linking one would slow the start of every run. */
#pragma once

#include <stddef.h>

#include "base/error.h"

struct library_symbol {
    const char *name;
    void *address; /* of the function pointer to set */
};

/* For a list of functions written as X(name): a struct member of the function's own
 * name and type, and the entry that sets that member of `table`. */
#define LIBRARY_MEMBER(name) __typeof__(name) *(name);
#define LIBRARY_SYMBOL(table, name) {#name, &(table).name},

/* Loads a library for good and sets every pointer, or fails. */
int library_load(const char *soname, const struct library_symbol *symbols, size_t count,
                 struct error *error);
