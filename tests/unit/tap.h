/* TAP output for the C unit tests. Make checks, then `return tap_done();` from main. */
#pragma once

#include <stdarg.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>

#include "base/memory.h"
#include "base/text.h"

static unsigned tap_count, tap_failures;

static inline bool PRINTF(2, 0) tap_result(bool passed, const char *format, va_list arguments)
{
    char name[512];

    vsnprintf(name, sizeof(name), format, arguments);
    AUTO_FREE char *escaped = text_escape(name);

    printf("%sok %u - %s\n", passed ? "" : "not ", ++tap_count, escaped);
    /* A test that forks or crashes must neither repeat nor lose a line. */
    fflush(stdout);
    tap_failures += !passed;
    return passed;
}

static inline void tap_show(const char *label, const char *text)
{
    AUTO_FREE char *escaped = text_escape(text ?: "(null)");

    printf("# %s: %s\n", label, escaped);
    fflush(stdout);
}

/* Each check takes its name as a format, and returns whether it passed. */
static inline bool PRINTF(2, 3) check(bool passed, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    tap_result(passed, format, arguments);
    va_end(arguments);
    return passed;
}

/* Equal strings, or both NULL. */
static inline bool PRINTF(3, 4)
    check_text(const char *got, const char *wanted, const char *format, ...)
{
    bool passed = got && wanted ? strcmp(got, wanted) == 0 : got == wanted;
    va_list arguments;

    va_start(arguments, format);
    if (!tap_result(passed, format, arguments)) {
        tap_show("got", got);
        tap_show("wanted", wanted);
    }
    va_end(arguments);
    return passed;
}

static inline bool PRINTF(3, 4)
    check_contains(const char *got, const char *part, const char *format, ...)
{
    bool passed = got && strstr(got, part);
    va_list arguments;

    va_start(arguments, format);
    if (!tap_result(passed, format, arguments)) {
        tap_show("got", got);
        tap_show("lacks", part);
    }
    va_end(arguments);
    return passed;
}

static inline void tap_skip(const char *name, const char *reason)
{
    printf("ok %u - %s # SKIP %s\n", ++tap_count, name, reason);
    fflush(stdout);
}

/* Prints the plan and returns the exit status. */
static inline int tap_done(void)
{
    printf("1..%u\n", tap_count);
    return tap_failures > 0;
}
