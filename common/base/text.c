#include "base/text.h"

#include <ctype.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/memory.h"
#include "base/strings.h"

/* The length of the character at `text`, or 0 if it is not well-formed. */
static size_t decode(const char *text, uint32_t *code)
{
    static const uint32_t smallest[] = {0, 0, 0x80, 0x800, 0x10000};
    unsigned char lead = (unsigned char)*text;
    size_t length = lead >= 0xf0 ? 4 : lead >= 0xe0 ? 3 : 2;

    *code = lead;
    if (lead < 0x80)
        return 1;
    if (lead < 0xc2 || lead > 0xf4)
        return 0;
    *code = lead & (0x7fU >> length);
    for (size_t i = 1; i < length; i++) {
        if ((text[i] & 0xc0) != 0x80)
            return 0;
        *code = *code << 6 | (text[i] & 0x3f);
    }
    if (*code < smallest[length] || *code > 0x10ffff || (*code >= 0xd800 && *code <= 0xdfff))
        return 0;
    return length;
}

static bool is_control(uint32_t code)
{
    return code < 0x20 || (code >= 0x7f && code < 0xa0) || code == 0x200e || code == 0x200f ||
           (code >= 0x2028 && code <= 0x202e) || (code >= 0x2066 && code <= 0x2069) ||
           code == 0xfeff;
}

bool is_utf8(const char *text)
{
    uint32_t code;

    for (size_t length; *text; text += length) {
        length = decode(text, &code);
        if (!length)
            return false;
    }
    return true;
}

char *text_repair(const char *text)
{
    char *copy = xcalloc(strlen(text) + 1, strlen("\uFFFD")), *out = copy;
    uint32_t code;

    while (*text) {
        size_t length = decode(text, &code);

        out = length ? mempcpy(out, text, length) : stpcpy(out, "\uFFFD");
        text += length ?: 1;
    }
    return copy;
}

char *text_escape(const char *text)
{
    static const char named[] = "\n\r\t", letters[] = "nrt";
    char *copy = xcalloc(strlen(text) + 1, strlen("\\xff")), *out = copy;
    uint32_t code;

    while (*text) {
        size_t length = decode(text, &code);
        const char *name = strchr(named, *text);

        if (length && !is_control(code)) {
            out = mempcpy(out, text, length);
            text += length;
            continue;
        }
        if (name)
            out += sprintf(out, "\\%c", letters[name - named]);
        else
            out += sprintf(out, "\\x%02x", (unsigned char)*text);
        text++;
    }
    return copy;
}

char *text_quote(const char *text)
{
    static const char plain[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
                                "0123456789_-+=%@:,./";

    if (*text && !text[strspn(text, plain)])
        return xstrdup(text);
    char *copy = xcalloc(strlen(text) + 1, strlen("'\\''")), *out = copy;

    *out++ = '\'';
    for (; *text; text++)
        out = *text == '\'' ? stpcpy(out, "'\\''") : mempcpy(out, text, 1);
    *out = '\'';
    return copy;
}

char *text_percent_encode(const char *text)
{
    char *copy = xcalloc(strlen(text) + 1, strlen("%FF")), *out = copy;
    uint32_t code;

    while (*text) {
        size_t length = *text == '%' ? 0 : decode(text, &code);

        out = length ? mempcpy(out, text, length)
                     : out + sprintf(out, "%%%02X", (unsigned char)*text);
        text += length ?: 1;
    }
    return copy;
}

char *text_percent_decode(const char *text)
{
    AUTO_FREE char *copy = xcalloc(strlen(text) + 1, 1);

    for (char *out = copy; *text; text++, out++) {
        *out = *text;
        if (*text != '%')
            continue;
        if (!isxdigit((unsigned char)text[1]) || !isxdigit((unsigned char)text[2]))
            return NULL;
        *out = (char)strtol((char[]){text[1], text[2], '\0'}, NULL, 16);
        if (!*out)
            return NULL;
        text += 2;
    }
    return take_pointer(&copy);
}
