#include <ctype.h>
#include <stdlib.h>
#include <sys/param.h>

#include "base/base64.h"
#include "secrets.h"

static bool is_in_token(char byte)
{
    return isalnum((unsigned char)byte) || (byte && strchr("%+-./:=\\_~", byte));
}

/* A text may contain a shorter one, and so must be looked for first. */
void replacements_add(struct replacements *list, const char *from, const char *to, size_t length)
{
    size_t at = list->count;

    for (size_t i = 0; i < list->count; i++)
        if (list->items[i].length == length && memcmp(list->items[i].from, from, length) == 0)
            return;
    for (size_t i = 0; i < length; i++)
        list->has_any_text |= !is_in_token(from[i]);
    list->items = array_grow(list->items, list->count++, sizeof(*list->items));
    for (; at && list->items[at - 1].length < length; at--)
        list->items[at] = list->items[at - 1];
    list->items[at] = (struct replacement){xstrndup(from, length), xstrndup(to, length), length};
}

/* Base64 takes three bytes at a time, so what precedes a value gives it one of three spellings.
 * The letters at either end also depend on its neighbours, and are left out. */
static void add_base64(struct replacements *list, const struct secret *secret, size_t shift)
{
    const size_t length = shift + strlen(secret->value);
    const size_t first = howmany(shift * 8, 6), end = length * 8 / 6;
    AUTO_FREE char *value = xasprintf("%*s%s", (int)shift, "", secret->value);
    AUTO_FREE char *placeholder = xasprintf("%*s%s", (int)shift, "", secret->placeholder);
    AUTO_FREE char *from = base64_of(value, length), *to = base64_of(placeholder, length);

    replacements_add(list, from + first, to + first, end - first);
}

/* For a URL if `escaped` is NULL, and else for JSON, with a backslash before each of those. The
 * placeholder is padded to the new length. */
static void add_escaped(struct replacements *list, const struct secret *secret, const char *escaped)
{
    AUTO_FREE char *from = xcalloc(strlen(secret->value) + 1, strlen("%XX"));
    char *end = from;

    for (const char *at = secret->value; *at; at++) {
        if (!escaped && !isalnum((unsigned char)*at) && !strchr("-._~", *at))
            end += sprintf(end, "%%%02X", (unsigned char)*at);
        else
            end += sprintf(end, "%s%c", escaped && strchr(escaped, *at) ? "\\" : "", *at);
    }
    const size_t length = (size_t)(end - from);
    AUTO_FREE char *to = memset(xcalloc(length + 1, 1), '_', length);

    memcpy(to, secret->placeholder, strlen(secret->placeholder));
    replacements_add(list, from, to, length);
}

void replacements_add_secret(struct replacements *list, const struct secret *secret)
{
    replacements_add(list, secret->value, secret->placeholder, strlen(secret->value));
    for (size_t shift = 0; shift < 3; shift++)
        add_base64(list, secret, shift);
    add_escaped(list, secret, NULL);
    add_escaped(list, secret, "\"\\");
    add_escaped(list, secret, "\"\\/");
}

void replacements_free(struct replacements *list)
{
    for (size_t i = 0; i < list->count; i++) {
        free(list->items[i].from);
        free(list->items[i].to);
    }
    free(list->items);
    *list = (struct replacements){0};
}

/* How many of the last bytes could be the start of a text. That must not depend on what the texts
 * say. Otherwise a program could have a server repeat a guess, see from the pieces that arrive
 * whether it was held back, and so learn a value byte by byte. */
static size_t count_unsettled(const struct replacements *list, const char *end, size_t length)
{
    const size_t most = list->count ? MIN(list->items[0].length - 1, length) : 0;
    size_t count = 0;

    while (count < most && (list->has_any_text ? !iscntrl((unsigned char)*(end - count - 1))
                                               : is_in_token(*(end - count - 1))))
        count++;
    return count;
}

size_t replacements_apply(const struct replacements *list, char *data, size_t length, bool is_last)
{
    const size_t settled = length - (is_last ? 0 : count_unsettled(list, data + length, length));

    for (const struct replacement *item = list->items; item < list->items + list->count; item++)
        for (char *at = data;
             (at = memmem(at, length - (size_t)(at - data), item->from, item->length)) &&
             at < data + settled;)
            at = mempcpy(at, item->to, item->length);
    return settled;
}
