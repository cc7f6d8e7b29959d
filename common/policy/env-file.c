#include "policy/env-file.h"

#include <ctype.h>

#include "base/document.h"
#include "policy/file.h"
#include "policy/variables.h"

#define BLANKS " \t"

static const char *skip_blanks(const char *text)
{
    return text + strspn(text, BLANKS);
}

static bool ends_line(const char *text)
{
    return !*text || *text == '\n' || *text == '#';
}

static size_t name_length(const char *text)
{
    size_t length = 0;

    while (isalnum((unsigned char)text[length]) || (text[length] && strchr("_.-", text[length])))
        length++;
    return *text == '_' || isalpha((unsigned char)*text) ? length : 0;
}

/* The length of a pattern that is alone on its line, or else 0. */
static size_t pattern_length(const char *text)
{
    size_t length = 0;

    while (isalnum((unsigned char)text[length]) ||
           (text[length] && strchr("_.-*?[]!", text[length])))
        length++;
    AUTO_FREE char *word = xstrndup(text, length);
    /* The [section] of an INI file is a mistake, and no pattern. */
    bool is_pattern = variable_is_pattern(word) && (*word != '[' || strpbrk(word, "*?"));

    return is_pattern && ends_line(skip_blanks(text + length)) ? length : 0;
}

/* The functions that copy a value write it to `out`, and return what follows it. */
static const char *copy_plain(const char *text, char *out)
{
    const char *start = skip_blanks(text), *end = start;

    /* A # starts a comment only after a blank, so that COLOUR=#fff and URLs stay whole. */
    while (*end && *end != '\n' && !(*end == '#' && isblank((unsigned char)end[-1])))
        end++;
    while (end > start && isblank((unsigned char)end[-1]))
        end--;
    *(char *)mempcpy(out, start, (size_t)(end - start)) = '\0';
    return end;
}

/* Returns NULL if the quote is never closed. */
static const char *copy_quoted(const char *text, char *out)
{
    static const char letters[] = "nrt\"\\$`", meanings[] = "\n\r\t\"\\$`";
    char quote = *text++;

    for (; *text && *text != quote; text++) {
        bool backslash = quote == '"' && *text == '\\' && text[1];
        const char *letter = backslash ? strchr(letters, text[1]) : NULL;

        if (letter) {
            *out++ = meanings[letter - letters];
            text++;
        } else if (backslash && text[1] == '\n') {
            text++;
        } else {
            *out++ = *text;
        }
    }
    *out = '\0';
    return *text ? text + 1 : NULL;
}

/* Copies the NAME, pattern or NAME=VALUE at *cursor to `entry`, and moves to its end. */
static int copy_entry(const char **cursor, char *entry, struct error *error)
{
    size_t length = pattern_length(*cursor) ?: name_length(*cursor);
    const char *rest = skip_blanks(*cursor + length);
    char *out = mempcpy(entry, *cursor, length);

    *out = '\0';
    if (length == 0 || (*rest != '=' && !ends_line(rest)))
        return fail(error, "expected NAME=VALUE, NAME or a # comment");
    if (*rest == '=') {
        const char *value = skip_blanks(rest + 1);

        *out++ = '=';
        rest =
            *value == '"' || *value == '\'' ? copy_quoted(value, out) : copy_plain(rest + 1, out);
    }
    if (!rest)
        return fail(error, "the value of %.*s has no closing quote", (int)length, entry);
    if (!ends_line(skip_blanks(rest)))
        return fail(error, "the value of %.*s goes on after its closing quote", (int)length, entry);
    *cursor = rest;
    return 0;
}

/* Reads the line at *cursor, or several for a quoted value. `entry` is scratch space. */
static int read_line(const char **cursor, char *entry, struct strings *entries, struct error *error)
{
    const char *text = skip_blanks(*cursor), *rest = after_prefix(text, "export");
    bool exported = rest && isblank((unsigned char)*rest) && name_length(skip_blanks(rest)) > 0;

    if (exported)
        text = skip_blanks(rest);
    if (!ends_line(text)) {
        if (copy_entry(&text, entry, error) < 0)
            return -1;
        /* In a shell script, "export NAME" keeps the value that a line above gave. */
        if (!exported || strchr(entry, '=') || !strings_lookup(entries, entry))
            strings_set(entries, entry);
    }
    if (entries->count > POLICY_MAX_ITEMS)
        return fail(error, "more than %d variables", POLICY_MAX_ITEMS);
    text = strchrnul(text, '\n');
    *cursor = text + (*text == '\n');
    return 0;
}

static int read_lines(const char *path, const char *text, struct strings *entries,
                      struct error *error)
{
    AUTO_FREE char *entry = xcalloc(strlen(text) + 1, 1);

    for (const char *cursor = text; *cursor;)
        if (read_line(&cursor, entry, entries, error) < 0)
            return error_context(error, "%s: line %u", path, 1 + count_newlines(text, cursor));
    return 0;
}

int env_file_load(const char *path, struct strings *entries, struct error *error)
{
    AUTO_FREE char *text = document_load(path, POLICY_MAX_BYTES, error);

    return text ? read_lines(path, text, entries, error) : -1;
}

int env_file_parse(const char *path, const char *bytes, size_t length, struct strings *entries,
                   struct error *error)
{
    AUTO_FREE char *text = document_decode(path, bytes, length, error);

    return text ? read_lines(path, text, entries, error) : -1;
}
