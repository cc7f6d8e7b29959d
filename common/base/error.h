/* Errors that gather context on their way up and are printed once, by the tool.
 *
 * A function that can fail takes a `struct error *` last and returns -1 (or NULL)
 * after filling it. The struct is flat, so it can be sent between processes. */
#pragma once

#include "base/memory.h"

enum {
    STATUS_FAILED = 125,
    STATUS_CANNOT_EXECUTE = 126,
    STATUS_NOT_FOUND = 127,
};

struct error {
    int status;      /* STATUS_FAILED unless the caller of fail() changes it */
    int number;      /* the errno behind it, or 0 */
    char text[2048]; /* unescaped; may hold hostile bytes */
};

/* Replaces the error. All four return -1 and keep errno. */
int fail(struct error *error, const char *format, ...) PRINTF(2, 3);

/* The same, with ": " and the text of errno appended. */
int fail_errno(struct error *error, const char *format, ...) PRINTF(2, 3);

/* Puts "CONTEXT: " before the text. */
int error_context(struct error *error, const char *format, ...) PRINTF(2, 3);

/* Puts "; REMEDY" after the text. */
int error_remedy(struct error *error, const char *format, ...) PRINTF(2, 3);
