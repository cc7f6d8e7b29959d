/* Files of environment variables, in the form that sbx-policy(5) describes. */
#pragma once

#include "base/error.h"
#include "base/strings.h"

/* Fills the empty list `entries` with NAME=VALUE or NAME, each name once. The text of
 * an error names the path and the line, but never a value. */
int env_file_load(const char *path, struct strings *entries, struct error *error);

/* The same for a file that has been read already. */
int env_file_parse(const char *path, const char *bytes, size_t length, struct strings *entries,
                   struct error *error);
