/* Reading text files in whatever encoding and line endings an editor saved them. */
#pragma once

#include <stddef.h>

#include "base/error.h"

/* Reads a file of at most `limit` bytes. UTF-16 becomes UTF-8, a byte-order mark is
 * dropped, and every line ends in LF. A NUL is an error. The text of an error starts
 * with the path. */
char *document_load(const char *path, size_t limit, struct error *error);

/* Its two parts, for a caller that reads the bytes itself: their text, or the error for errno. */
char *document_decode(const char *path, const char *bytes, size_t length, struct error *error);
int document_unreadable(const char *path, size_t limit, struct error *error);

/* How many line ends there are from `start` up to `end`. */
unsigned count_newlines(const char *start, const char *end);
