/* The operand FILE[:TAG] of an import. */
#pragma once

#include <stdbool.h>

struct origin_file {
    char *path;
    const char *tag; /* within the operand; or NULL */
};

/* Returns -1 with errno if there is no such file. */
int origin_locate(struct origin_file *origin, const char *operand);
void origin_free(struct origin_file *origin);

/* The link in the store for the file as it is now. NULL if a change to it could go unnoticed, as
 * for a pipe, or a file that was written a moment ago. */
char *origin_link(const struct origin_file *origin, bool wasm);

/* Whether the operand is a file, or a folder that holds an OCI layout. */
bool origin_exists(const char *operand);
