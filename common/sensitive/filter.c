#include "sensitive/filter.h"

#include <ctype.h>
#include <fnmatch.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/param.h>

#include "base/memory.h"
#include "sensitive/table.h"

/* What ends a word, and also an item of a list. A password may hold the others. */
#define WORD_ENDS " \t\n\""
#define ITEM_ENDS WORD_ENDS "',|"

bool matches_any(const char *patterns, const char *name)
{
    AUTO_FREE char *copy = xstrdup(patterns ?: "");

    for (char *rest = copy, *pattern; (pattern = strsep(&rest, " "));)
        if (*pattern && fnmatch(pattern, name, FNM_CASEFOLD) == 0)
            return true;
    return false;
}

/* A long run of letters and digits, which are mixed as in no name. */
static bool looks_like_token(const char *part, size_t length)
{
    enum { SHORTEST_TOKEN = 16, SHORTEST_RUN = 12, MOST_CHANGES = 2, MOST_CAPITALS = 3 };
    size_t run = 0, longest = 0, changes = 0, capitals = 0;

    for (size_t i = 0; i < length; i++) {
        const unsigned char letter = (unsigned char)part[i];

        run = isalnum(letter) ? run + 1 : 0;
        longest = MAX(longest, run);
        changes += run > 1 && !isdigit(letter) != !isdigit((unsigned char)part[i - 1]);
        capitals += isupper(letter) != 0;
    }
    return length >= SHORTEST_TOKEN && longest >= SHORTEST_RUN &&
           (changes > MOST_CHANGES || capitals > MOST_CAPITALS);
}

/* Where the host starts in a URL without its scheme. What is no port after the first colon is the
 * start of a password, whose owner has not encoded the slash or comma in it. */
static const char *skip_login(const char *url)
{
    const char *at = memrchr(url, '@', strcspn(url, "/?#" WORD_ENDS));
    const char *colon = *url == '[' ? NULL : memchr(url, ':', strcspn(url, "/?#" ITEM_ENDS));
    const size_t digits = colon ? strspn(colon + 1, "0123456789") : 0;

    if (!at && colon && (!digits || !strchr("/" ITEM_ENDS, colon[1 + digits])))
        at = memchr(colon, '@', strcspn(colon, WORD_ENDS));
    return at ? skip_login(at + 1) : url;
}

/* `url` starts after the scheme. Returns where it ends. */
static const char *copy_url(const char *url, FILE *out)
{
    size_t length = strcspn(url = skip_login(url), "/?#" ITEM_ENDS);

    fwrite(url, 1, length, out);
    for (url += length; *url == '/'; url += length) {
        fputc(*url++, out);
        length = strcspn(url, "/?#" ITEM_ENDS);
        if (looks_like_token(url, length))
            fputs(REDACTED, out);
        else
            fwrite(url, 1, length, out);
    }
    return url + strcspn(url, ITEM_ENDS);
}

char *value_without_credentials(const char *value)
{
    char *copy = NULL;
    size_t size;

    if (!strstr(value, "://") && text_has_token(value))
        return NULL;
    FILE *out = xopen_memstream(&copy, &size);

    while (*value) {
        const size_t length = strcspn(value, ITEM_ENDS);
        const char *mark = memmem(value, length, "://", strlen("://"));
        /* Go takes a proxy's URL without a scheme. */
        const bool is_url =
            mark || (length && skip_login(value) != value && memchr(value, ':', length));
        const size_t plain = mark ? (size_t)(mark - value) + strlen("://") : is_url ? 0 : length ?: 1;

        fwrite(value, 1, plain, out);
        value = is_url ? copy_url(value + plain, out) : value + plain;
    }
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

/* Whether the line after the newline at `text` is more of a value in an INI file. Comments and
 * blank lines may stand within one. An indented setting is none: its "=" comes before any URL. */
static bool continues_value(const char *text)
{
    const char *word = text + strspn(text, " \t\n");

    while (*word && strchr("#;", *word)) {
        word = strchrnul(word, '\n');
        word += strspn(word, " \t\n");
    }
    return *word && isblank((unsigned char)word[-1]) && !memchr(word, '=', strcspn(word, ":/\n"));
}

/* Copies one header or setting to `out`, with the lines that continue it and without comments. It
 * ends at `end`, outside of quotes and brackets. Returns where that is. */
static const char *take_statement(enum settings_syntax syntax, const char *text, char end,
                                  char *out)
{
    struct nesting nesting = {0};
    const char *start = text += strspn(text, " \t\n,");

    while (*text) {
        size_t length = syntax == SYNTAX_TOML ? step_over_quotes(text, &nesting) : 0;

        if (!length && !nesting.quote && starts_comment(syntax, text, start)) {
            text = strchrnul(text, '\n');
            continue;
        }
        if (syntax == SYNTAX_TOML && !length && !nesting.quote)
            nesting.depth += (strchr("[{", *text) != NULL) - (strchr("]}", *text) != NULL);
        if (*text == end && !nesting.quote && nesting.depth <= 0 &&
            !(syntax == SYNTAX_INI && !strchr("[#;", *start) && continues_value(text)))
            break;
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

struct copier {
    const struct settings_filter *filter;
    FILE *out;
    struct strings *noted;
    char *header;    /* of the section */
    bool has_header; /* in the copy */
};

static void keep_setting(struct copier *copier, const char *key, const char *value)
{
    /* npm expands variables, which the sandbox lacks. One within a URL may be a token. */
    const char *start = after_prefix(value + strspn(value, " \t"), "${");
    AUTO_FREE char *variable =
        start && streq(strchrnul(start, '}'), "}") ? xstrndup(start, strlen(start) - 1) : NULL;
    const char *expanded = variable ? getenv(variable) : NULL;

    value = expanded && strstr(expanded, "://") && !strchr(expanded, '\n') ? expanded : value;
    AUTO_FREE char *kept = value_without_credentials(value);

    if (!kept)
        return;
    if (!copier->has_header)
        fprintf(copier->out, "%s\n", copier->header);
    copier->has_header = true;
    fprintf(copier->out, "%s=%s\n", key, kept);
}

/* A table of TOML that is written in braces becomes dotted keys. */
static void filter_setting(struct copier *copier, const char *table, char *value, unsigned depth)
{
    enum { DEEPEST = 4 };
    const enum settings_syntax syntax = copier->filter->syntax;
    AUTO_FREE char *key = xasprintf("%s%s%s", table, *table ? "." : "",
                                    trim(strsep(&value, syntax == SYNTAX_INI ? "=:" : "=")));
    AUTO_FREE char *name = full_name(syntax, copier->header, key);

    if (value && syntax == SYNTAX_TOML && *trim(value) == '{') {
        AUTO_FREE char *member = xcalloc(strlen(value) + 1, 1);

        *(strrchr(value, '}') ?: strchr(value, '\0')) = '\0';
        for (const char *rest = strchr(value, '{') + 1; depth < DEEPEST && *rest;) {
            rest = take_statement(syntax, rest, ',', member);
            filter_setting(copier, key, member, depth + 1);
        }
    } else if (value && matches_any(copier->filter->noted, name)) {
        note(copier->noted, key, trim(value));
    } else if (value && matches_any(copier->filter->kept, name)) {
        keep_setting(copier, key, value);
    }
}

static void filter_lines(const struct settings_filter *filter, const char *text, FILE *out,
                         struct strings *noted)
{
    AUTO_FREE char *buffer = xcalloc(strlen(text) + 1, 1);
    struct copier copier = {filter, out, noted, xstrdup(""), true};

    while (*text) {
        text = take_statement(filter->syntax, text, '\n', buffer);
        char *statement = trim(buffer);

        if (*statement != '[') {
            filter_setting(&copier, "", statement, 0);
            continue;
        }
        free(copier.header);
        copier.header = xstrdup(statement);
        copier.has_header = false;
    }
    free(copier.header);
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

/* The text from there to the next tag, without comments, and with that of CDATA sections. */
static char *take_content(const char *text)
{
    char *content = NULL;
    size_t size;
    FILE *out = xopen_memstream(&content, &size);

    for (const char *end = text; end; text = end) {
        const size_t length = strcspn(text, "<");
        const char *data = after_prefix(text + length, "<![CDATA[");

        fwrite(text, 1, length, out);
        end = skip_markup(text + length);
        if (data)
            fwrite(data, 1, strcspn(data, "]<"), out);
    }
    xclose_memstream(out);
    return content;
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
        AUTO_FREE char *content = take_content(end + 1);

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

    AUTO_FREE char *lines = xcalloc(strlen(text) + 1, 1);
    char *end = lines;

    for (text = after_prefix(text, "\xef\xbb\xbf") ?: text; *text; text++)
        if (!after_prefix(text, "\r\n"))
            *end++ = (char)(*text == '\r' ? '\n' : *text);
    (filter->syntax == SYNTAX_XML ? filter_xml : filter_lines)(filter, lines, out, noted);
    xclose_memstream(out);
    return copy;
}
