#include "sensitive/git-config.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/memory.h"

/* Each setting has a copy of its section's name, so a long one would multiply. */
enum { LONGEST_HEADER = 4096, MOST_SETTINGS = 50000 };

struct parser {
    const char *next;
    char *buffer; /* as long as the text */
    char *section, *subsection;
};

static bool is_blank(char letter)
{
    return letter == ' ' || letter == '\t';
}

static void skip_blanks(struct parser *parser)
{
    parser->next += strspn(parser->next, " \t");
}

static char *take_name(struct parser *parser, bool with_dots)
{
    char *out = parser->buffer;

    for (char letter; (letter = *parser->next); parser->next++) {
        if (!(isascii(letter) && isalnum(letter)) && letter != '-' && !(with_dots && letter == '.'))
            break;
        *out++ = (char)tolower(letter);
    }
    return xstrndup(parser->buffer, (size_t)(out - parser->buffer));
}

/* After the opening quote. */
static char *take_subsection(struct parser *parser)
{
    char *out = parser->buffer;

    for (; *parser->next != '"'; *out++ = *parser->next++) {
        parser->next += *parser->next == '\\';
        if (!*parser->next || *parser->next == '\n')
            return NULL;
    }
    parser->next++;
    return xstrndup(parser->buffer, (size_t)(out - parser->buffer));
}

/* [section], [section "subsection"], or the older [section.subsection]. */
static bool take_header(struct parser *parser)
{
    const char *start = parser->next++;

    free(parser->section);
    free(take_pointer(&parser->subsection));
    parser->section = take_name(parser, true);
    char *dot = strchr(parser->section, '.');

    if (dot) {
        *dot = '\0';
        parser->subsection = xstrdup(dot + 1);
    } else if (is_blank(*parser->next)) {
        skip_blanks(parser);
        if (*parser->next++ != '"' || !(parser->subsection = take_subsection(parser)))
            return false;
    }
    return *parser->section && parser->next - start < LONGEST_HEADER && *parser->next++ == ']';
}

/* After the backslash. Returns where the value goes on, or NULL. */
static char *take_escape(struct parser *parser, char *out)
{
    static const char written[] = "\\\"ntb", meant[] = "\\\"\n\t\b";
    const char *known = *parser->next ? strchr(written, *parser->next) : NULL;

    if (known)
        *out++ = meant[known - written];
    else if (*parser->next != '\n')
        return NULL;
    parser->next++;
    return out;
}

/* After the equals sign. Blanks around the value count only within quotes. */
static char *take_value(struct parser *parser)
{
    char *out = parser->buffer, *end = out;
    bool is_quoted = false;

    while (*parser->next && *parser->next != '\n' && (is_quoted || !strchr("#;", *parser->next))) {
        char letter = *parser->next++;

        if (is_blank(letter) && !is_quoted) {
            if (out > parser->buffer)
                *out++ = letter;
            continue;
        }
        if (letter == '"')
            is_quoted = !is_quoted;
        else if (letter != '\\')
            *out++ = letter;
        else if (!(out = take_escape(parser, out)))
            return NULL;
        end = out;
    }
    return is_quoted ? NULL : xstrndup(parser->buffer, (size_t)(end - parser->buffer));
}

static bool take_setting(struct parser *parser, struct git_config *config)
{
    if (!parser->section || !isalpha((unsigned char)*parser->next) ||
        config->count == MOST_SETTINGS)
        return false;
    AUTO_FREE char *name = take_name(parser, false);
    char *value = NULL;

    skip_blanks(parser);
    if (*parser->next && *parser->next != '\n' &&
        (*parser->next++ != '=' || !(value = take_value(parser))))
        return false;
    config->items = array_grow(config->items, config->count, sizeof(*config->items));
    config->items[config->count++] = (struct git_setting){
        xstrdup(parser->section), parser->subsection ? xstrdup(parser->subsection) : NULL,
        take_pointer(&name), value};
    return true;
}

/* Copies the text with LF for CRLF, up to a NUL or a lone CR. Returns whether there was none. */
static bool copy_lines(char *out, const char *text, size_t size)
{
    for (size_t i = 0; i < size; i++) {
        if (text[i] == '\r' && i + 1 < size && text[i + 1] == '\n')
            continue;
        if (!text[i] || text[i] == '\r')
            return false;
        *out++ = text[i];
    }
    return true;
}

bool git_config_parse(struct git_config *config, const char *text, size_t size)
{
    AUTO_FREE char *lines = xcalloc(size + 1, 1), *buffer = xcalloc(size + 1, 1);
    bool is_whole = copy_lines(lines, text, size), is_sound = true;
    struct parser parser = {after_prefix(lines, "\xef\xbb\xbf") ?: lines, .buffer = buffer};

    *config = (struct git_config){0};
    while (is_sound && *(parser.next += strspn(parser.next, " \t\n"))) {
        if (strchr("#;", *parser.next))
            parser.next = strchrnul(parser.next, '\n');
        else
            is_sound = *parser.next == '[' ? take_header(&parser) : take_setting(&parser, config);
    }
    free(parser.section);
    free(parser.subsection);
    return is_whole && is_sound;
}

static void print_quoted(const char *text, FILE *out)
{
    fputc('"', out);
    for (; *text; text++)
        if (*text == '\n')
            fputs("\\n", out);
        else
            fprintf(out, strchr("\\\"", *text) ? "\\%c" : "%c", *text);
    fputc('"', out);
}

static bool share_header(const struct git_setting *one, const struct git_setting *other)
{
    return streq(one->section, other->section) && !one->subsection == !other->subsection &&
           (!one->subsection || streq(one->subsection, other->subsection));
}

static void print_setting(const struct git_setting *setting, bool with_header, FILE *out)
{
    if (with_header) {
        fprintf(out, "[%s%s", setting->section, setting->subsection ? " " : "");
        if (setting->subsection)
            print_quoted(setting->subsection, out);
        fputs("]\n", out);
    }
    fprintf(out, "\t%s%s", setting->name, setting->value ? " = " : "");
    if (setting->value && setting->value[strcspn(setting->value, " \t\n\\\"#;")])
        print_quoted(setting->value, out);
    else if (setting->value)
        fputs(setting->value, out);
    fputc('\n', out);
}

char *git_config_format(const struct git_config *config)
{
    char *text = NULL;
    size_t size;
    FILE *out = xopen_memstream(&text, &size);

    for (size_t i = 0; i < config->count; i++)
        print_setting(&config->items[i],
                      i == 0 || !share_header(&config->items[i], &config->items[i - 1]), out);
    xclose_memstream(out);
    return text;
}

static void setting_free(struct git_setting *setting)
{
    free(setting->section);
    free(setting->subsection);
    free(setting->name);
    free(setting->value);
}

bool git_config_filter(struct git_config *config,
                       bool (*keep)(const struct git_setting *setting, const void *context),
                       const void *context)
{
    const size_t before = config->count;

    config->count = 0;
    for (size_t i = 0; i < before; i++)
        if (keep(&config->items[i], context))
            config->items[config->count++] = config->items[i];
        else
            setting_free(&config->items[i]);
    return config->count < before;
}

void git_config_free(struct git_config *config)
{
    for (size_t i = 0; i < config->count; i++)
        setting_free(&config->items[i]);
    free(config->items);
    *config = (struct git_config){0};
}
