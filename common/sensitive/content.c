/* Telling a secret from a harmless file of the same kind. */
#include <ctype.h>
#include <strings.h>

#include "base/memory.h"
#include "base/strings.h"
#include "sensitive/table.h"

bool is_example_name(const char *name)
{
    /* Go keeps its own defaults in go.env. */
    static const char *const words[] = {"default", "defaults", "dist",     "example", "examples",
                                        "sample",  "schema",   "template", "tmpl",    "tpl"};

    if (streq(name, "go.env"))
        return true;
    for (size_t length; *name; name += length + (name[length] != '\0')) {
        length = strcspn(name, "._-");
        for (size_t i = 0; i < COUNT(words); i++)
            if (strlen(words[i]) == length && strncasecmp(name, words[i], length) == 0)
                return true;
    }
    return false;
}

bool text_has_private_key(const char *text)
{
    return (strstr(text, "-----BEGIN ") && strstr(text, " PRIVATE KEY")) ||
           strstr(text, "AGE-SECRET-KEY-") || strstr(text, "\"client_secret\"") ||
           strstr(text, "\"refresh_token\"");
}

/* Where the "USER:PASSWORD@" ends, in a URL whose "://" is at `mark`; or NULL if it has none. Over
 * HTTP a user's name alone may be a token. */
static const char *end_of_login(const char *text, const char *mark)
{
    const char *start = mark + strlen("://");
    const char *scheme = mark;

    while (scheme > text && mark - scheme < (long)strlen("https") &&
           isalpha((unsigned char)scheme[-1]))
        scheme--;
    /* A password may hold an apostrophe, unless the URL stands between two. */
    const bool is_quoted = scheme > text && scheme[-1] == '\'';
    const char *at = memrchr(start, '@', strcspn(start, is_quoted ? "/ \t\r\n\"'" : "/ \t\r\n\""));
    bool is_http = strncasecmp(scheme, "http", strlen("http")) == 0;

    return at && (is_http || memchr(start, ':', (size_t)(at - start))) ? at + 1 : NULL;
}

char *text_without_logins(const char *text)
{
    char *copy = xcalloc(strlen(text) + 1, 1), *out = copy;

    for (const char *mark; (mark = strstr(text, "://"));) {
        const char *start = mark + strlen("://");

        out = mempcpy(out, text, (size_t)(start - text));
        text = end_of_login(text, mark) ?: start;
    }
    stpcpy(out, text);
    return copy;
}

/* Whether a value follows the rest of a setting's name, as in `_ID = "x"`, `>x<` or `" "x"`. */
static bool has_literal_value(const char *rest)
{
    enum { LONGEST_NAME = 64 };
    size_t name = 0;

    while (name < LONGEST_NAME && rest[name] && !strchr("=:>\n", rest[name]) &&
           !after_prefix(rest + name, " \""))
        name++;
    if (name == LONGEST_NAME || !rest[name] || rest[name] == '\n')
        return false;
    rest += name + 1;
    rest += strspn(rest, " \t\"'");
    bool is_variable = *rest == '$' && (strchr("{(_", rest[1]) || isupper((unsigned char)rest[1]));

    return *rest && !is_variable && !strchr("<\r\n", *rest);
}

/* As in gpr.key and GH_PAT, but not in keyAlias or GH_PATH. */
static bool has_name_that_ends(const char *text, const char *end)
{
    for (const char *at = text; (at = strcasestr(at, end)); at++)
        if (!isalnum((unsigned char)at[strlen(end)]) && at[strlen(end)] != '_' &&
            has_literal_value(at))
            return true;
    return false;
}

bool text_has_token(const char *text)
{
    static const char *const words[] = {"token", "passw", "secret",    "credential", "access_key",
                                        "_auth", "oauth", "authident", "bearer"};
    /* Bundler names a login after its host. */
    static const char *const ends[] = {"key",   "_pat", "pass",  "pwd",
                                       "__com", "__io", "__org", "__net"};
    static const char *const marks[] = {"ghp_",   "gho_",  "ghs_",   "github_pat_",
                                        "glpat-", "xoxb-", "sk-ant-"};
    AUTO_FREE char *plain = text_without_logins(text);
    bool found = !streq(plain, text) || text_has_private_key(text);

    for (size_t i = 0; i < COUNT(words); i++)
        for (const char *at = text; !found && (at = strcasestr(at, words[i])); at++)
            found = has_literal_value(at);
    for (size_t i = 0; i < COUNT(ends); i++)
        found = found || has_name_that_ends(text, ends[i]);
    for (size_t i = 0; i < COUNT(marks); i++)
        found = found || strstr(text, marks[i]);
    return found;
}

/* A lone word is no setting, and may be a token, unless it continues a harmless line. */
static bool is_harmless_line(const char *line, bool follows_harmless)
{
    const char *start = line + strspn(line, " \t\r");

    if (text_has_token(line))
        return false;
    return !*start || strchr("#;[-", *start) || strpbrk(start, "=: ") ||
           (start > line && follows_harmless);
}

char *text_without_tokens(const char *text)
{
    AUTO_FREE char *plain = text_without_logins(text);
    char *copy = xcalloc(strlen(text) + 1, 1), *out = copy;
    bool is_harmless = false;

    for (char *rest = plain, *line; (line = strsep(&rest, "\n"));)
        if ((is_harmless = is_harmless_line(line, is_harmless)))
            out = stpcpy(stpcpy(out, line), rest ? "\n" : "");
    return copy;
}

char *text_of_certificates(const char *text)
{
    static const char first[] = "-----BEGIN CERTIFICATE-----", last[] = "-----END CERTIFICATE-----";
    char *copy = xcalloc(strlen(text) + 1, 2), *out = copy;

    for (const char *end;
         (text = strstr(text, first)) && (end = strstr(text + strlen(first), "-----")); text = end)
        if (after_prefix(end, last))
            out = stpcpy(mempcpy(out, text, (size_t)(end - text) + strlen(last)), "\n");
    return copy;
}
