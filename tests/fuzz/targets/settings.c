/* The settings of a package client, in each syntax. */
#include "../fuzz.h"
#include "sensitive/filter.h"

static void run(const char *data, size_t size)
{
    AUTO_FREE char *text = xstrndup(data, size);

    for (enum settings_syntax syntax = SYNTAX_FLAT; syntax <= SYNTAX_XML; syntax++) {
        AUTO(strings_free) struct strings noted = {0};
        AUTO_FREE char *some = settings_filter(
            &(struct settings_filter){syntax, "url *.url settings mirror", "cache"}, text, &noted);
        AUTO_FREE char *none =
            settings_filter(&(struct settings_filter){syntax, .kept = ""}, text, &noted);

        /* A closing tag that opens nothing is all that XML lets through. */
        require(!*none || (syntax == SYNTAX_XML && after_prefix(none, "</")));
        require(!strchr(some, '\r'));
    }
}

const struct target settings_target = {.name = "settings", .run = run};
