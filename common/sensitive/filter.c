#include "sensitive/filter.h"

#include <ctype.h>
#include <fnmatch.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/memory.h"
#include "sensitive/table.h"

/* What ends a URL in a list of them. */
#define URL_ENDS " \t\r\n\"',|"

bool matches_any(const char *patterns, const char *name)
{
    AUTO_FREE char *copy = xstrdup(patterns ?: "");

    for (char *rest = copy, *pattern; (pattern = strsep(&rest, " "));)
        if (*pattern && fnmatch(pattern, name, FNM_CASEFOLD) == 0)
            return true;
    return false;
}

/* A long run of letters and digits that is no word, in a part that is no file name. */
static bool looks_like_token(const char *part, size_t length)
{
    enum { SHORTEST_TOKEN = 16, SHORTEST_RUN = 12, MOST_CAPITALS = 3 };
    size_t run = 0, digits = 0, capitals = 0;

    for (size_t i = 0; i < length && length >= SHORTEST_TOKEN; i++) {
        if (!isalnum((unsigned char)part[i])) {
            run = digits = capitals = 0;
            continue;
        }
        digits += isdigit((unsigned char)part[i]) != 0;
        capitals += isupper((unsigned char)part[i]) != 0;
        if (++run >= SHORTEST_RUN && (digits || capitals > MOST_CAPITALS))
            return true;
    }
    return false;
}

/* `url` starts after the scheme. Returns where it ends. */
static const char *copy_url(const char *url, FILE *out)
{
    /* A password may hold any character, if its owner did not encode it. */
    const char *at = memrchr(url, '@', strcspn(url, " \t\r\n\"'"));
    const char *other = strstr(url, "://");

    if (at && other && other < at)
        at = memrchr(url, '@', (size_t)(other - url));
    if (at && at[-1] != '/')
        url = at + 1;
    size_t length = strcspn(url, "/?#" URL_ENDS);

    fwrite(url, 1, length, out);
    for (url += length; *url == '/'; url += length) {
        fputc(*url++, out);
        length = strcspn(url, "/?#" URL_ENDS);
        if (looks_like_token(url, length))
            fputs("REDACTED", out);
        else
            fwrite(url, 1, length, out);
    }
    return url + strcspn(url, URL_ENDS);
}

char *value_without_credentials(const char *value)
{
    char *copy = NULL;
    size_t size;

    /* Go takes a proxy's URL without a scheme. */
    if (!strstr(value, "://"))
        return text_has_token(value) || (strchr(value, '@') && strchr(value, ':')) ? NULL
                                                                                   : xstrdup(value);
    FILE *out = xopen_memstream(&copy, &size);

    for (const char *mark; (mark = strstr(value, "://"));) {
        mark += strlen("://");
        fwrite(value, 1, (size_t)(mark - value), out);
        value = copy_url(mark, out);
    }
    fputs(value, out);
    xclose_memstream(out);
    return copy;
}

static char *trim(char *text)
{
    char *end = strchr(text += strspn(text, " \t\r\n"), '\0');

    while (end > text && isspace((unsigned char)end[-1]))
        *--end = '\0';
    return text;
}

/* Where a line of TOML stands: within which quotes, and how many brackets. */
struct nesting {
    const char *quote;
    int depth;
};

/* Returns the length of the quotes at `text`, or 0. */
static size_t step_over_quotes(const char *text, struct nesting *nesting)
{
    static const char *const quotes[] = {"\"\"\"", "\x27\x27\x27", "\"", "'"};

    for (size_t i = 0; i < COUNT(quotes); i++)
        if ((!nesting->quote || nesting->quote == quotes[i]) && after_prefix(text, quotes[i])) {
            nesting->quote = nesting->quote ? NULL : quotes[i];
            return strlen(quotes[i]);
        }
    return nesting->quote && *nesting->quote == '"' && *text == '\\' && text[1] ? 2 : 0;
}

static bool starts_comment(enum settings_syntax syntax, const char *text, const char *line)
{
    if (syntax == SYNTAX_TOML)
        return *text == '#';
    return strchr("#;", *text) && (text == line || isspace((unsigned char)text[-1]));
}

/* Copies one header or setting to `out`, with the lines that continue it and without comments.
 * Returns where the next starts. */
static const char *take_statement(enum settings_syntax syntax, const char *text, char *out)
{
    struct nesting nesting = {0};
    const char *start = text += strspn(text, " \t\r\n");

    while (*text) {
        size_t length = syntax == SYNTAX_TOML ? step_over_quotes(text, &nesting) : 0;

        if (!length && !nesting.quote && starts_comment(syntax, text, start)) {
            text = strchrnul(text, '\n');
            continue;
        }
        if (syntax == SYNTAX_TOML && !length && !nesting.quote)
            nesting.depth += (strchr("[{", *text) != NULL) - (strchr("]}", *text) != NULL);
        if (*text == '\n' && !nesting.quote && nesting.depth <= 0 &&
            !(syntax == SYNTAX_INI && !strchr("[#;", *start) && isblank((unsigned char)text[1]) &&
              !memchr(text, '=', strcspn(text + 1, ":/\n"))))
            break;
        if (*text != '\r')
            out = mempcpy(out, text, length ?: 1);
        text += length ?: 1;
    }
    *out = '\0';
    return text;
}

static void note(struct strings *noted, const char *key, const char *value)
{
    const int quotes = *value && strchr("\"'", *value) && strlen(value) > 1;
    AUTO_FREE char *entry =
        xasprintf("%s=%.*s", key, (int)strlen(value) - 2 * quotes, value + quotes);

    strings_set(noted, entry);
}

/* SECTION.KEY without quotes or brackets. pip reads an underscore as a hyphen. */
static char *full_name(enum settings_syntax syntax, const char *header, const char *key)
{
    char *name = xasprintf("%s%s%s", header, *header ? "." : "", key), *out = name;

    for (const char *in = name; *in; in++)
        if (!strchr("[]\"' \t", *in))
            *out++ = (char)(*in == '_' && syntax == SYNTAX_INI ? '-' : *in);
    *out = '\0';
    return name;
}

static void filter_lines(const struct settings_filter *filter, const char *text, FILE *out,
                         struct strings *noted)
{
    AUTO_FREE char *buffer = xcalloc(strlen(text) + 1, 1), *header = xstrdup("");
    bool has_header = true;

    while (*text) {
        text = take_statement(filter->syntax, text, buffer);
        char *value = trim(buffer);

        if (*value == '[') {
            free(header);
            header = xstrdup(value);
            has_header = false;
            continue;
        }
        char *key = trim(strsep(&value, filter->syntax == SYNTAX_INI ? "=:" : "="));
        AUTO_FREE char *name = full_name(filter->syntax, header, key);

        if (value && matches_any(filter->noted, name))
            note(noted, key, trim(value));
        AUTO_FREE char *kept =
            value && matches_any(filter->kept, name) ? value_without_credentials(value) : NULL;

        if (!kept)
            continue;
        fprintf(out, "%s%s%s=%s\n", has_header ? "" : header, has_header ? "" : "\n", key, kept);
        has_header = true;
    }
}

/* Returns what follows a comment, a declaration or a CDATA section at `text`; or NULL for a tag. */
static const char *skip_markup(const char *text)
{
    static const char *const kinds[][2] = {
        {"<!--", "-->"}, {"<![CDATA[", "]]>"}, {"<?", "?>"}, {"<!", ">"}};

    for (size_t i = 0; i < COUNT(kinds); i++)
        if (after_prefix(text, kinds[i][0])) {
            const char *end = strstr(text, kinds[i][1]);

            return end ? end + strlen(kinds[i][1]) : strchr(text, '\0');
        }
    return NULL;
}

/* An element is kept if it and all around it are. Attributes are not. */
static void filter_xml(const struct settings_filter *filter, const char *text, FILE *out,
                       struct strings *noted)
{
    unsigned dropped = 0; /* how deep within an element that is left out */

    for (const char *end; (text = strchr(text, '<'));) {
        if ((end = skip_markup(text))) {
            text = end;
            continue;
        }
        if (!(end = strchr(text, '>')))
            return;
        const bool closes = text[1] == '/', is_empty = end[-1] == '/';
        AUTO_FREE char *name = xstrndup(text + 1 + closes, strcspn(text + 1 + closes, "/> \t\r\n"));
        AUTO_FREE char *content = xstrndup(end + 1, strcspn(end + 1, "<"));

        text = end;
        if (closes && !dropped) {
            fprintf(out, "</%s>\n", name);
        } else if (closes) {
            dropped--;
        } else if (!is_empty && (dropped || !matches_any(filter->kept, name))) {
            if (!dropped++ && matches_any(filter->noted, name))
                note(noted, name, trim(content));
        } else if (!is_empty) {
            AUTO_FREE char *kept = value_without_credentials(trim(content));

            fprintf(out, "<%s>%s", name, kept ?: "");
        }
    }
}

char *settings_filter(const struct settings_filter *filter, const char *text, struct strings *noted)
{
    char *copy = NULL;
    size_t size;
    FILE *out = xopen_memstream(&copy, &size);

    text = after_prefix(text, "\xef\xbb\xbf") ?: text;
    (filter->syntax == SYNTAX_XML ? filter_xml : filter_lines)(filter, text, out, noted);
    xclose_memstream(out);
    return copy;
}
