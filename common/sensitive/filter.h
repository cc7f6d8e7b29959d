/* Copying the chosen settings out of a package client's file, which may also hold credentials. Only
 * what is listed gets through, so a part that is not understood is left out. */
#pragma once

#include "base/strings.h"

#define REDACTED "REDACTED"

enum settings_syntax {
    SYNTAX_FLAT, /* KEY=VALUE */
    SYNTAX_INI,  /* the same in [sections]; an indented line continues a value */
    SYNTAX_TOML,
    SYNTAX_XML,
};

struct settings_filter {
    enum settings_syntax syntax;

    /* Patterns with spaces between them, for KEY or SECTION.KEY in any letter case. For XML, the
     * names of elements. */
    const char *kept;
    const char *noted; /* the same, for settings that are only to be read; or NULL */
};

/* Returns the kept settings without credentials, or "". Sets KEY=VALUE in `noted` for the others.
 */
char *settings_filter(const struct settings_filter *filter, const char *text,
                      struct strings *noted);

/* Whether `name` matches one of such patterns. */
bool matches_any(const char *patterns, const char *name);

/* A copy of a value whose URLs have no login and no query, and REDACTED for each part of a path
 * that looks like a token. A client then fails on that index, rather than turn to a public one.
 * NULL for another kind of value that seems to hold a token. */
char *value_without_credentials(const char *value);
