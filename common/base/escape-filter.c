/* The syntax is that of ECMA-48, with the recovery from errors that DEC's terminals have. */
#include "base/escape-filter.h"

#include <string.h>

#include "base/escape-rules.h"
#include "base/text.h"

enum { BEL = 0x07, CAN = 0x18, SUB = 0x1a, ESC = 0x1b, DEL = 0x7f };

#define STRING_TERMINATOR "\033\\"

static void begin(struct escape_filter *filter, enum escape_state state)
{
    filter->state = state;
    filter->length = 0;
    filter->held[0] = '\0';
    filter->is_malformed = false;
}

/* The array keeps room for ESC and a terminator, so that ESCAPE_FILTER_ROOM holds. */
static void hold(struct escape_filter *filter, unsigned char byte)
{
    if (!byte || filter->length + 1 + sizeof(STRING_TERMINATOR) > sizeof(filter->held)) {
        filter->is_malformed = true;
        return;
    }
    filter->held[filter->length++] = (char)byte;
    filter->held[filter->length] = '\0';
}

static char *put(char *out, const char *text)
{
    return mempcpy(out, text, strlen(text));
}

static char *end_sequence(struct escape_filter *filter, const char *terminator, char *out)
{
    filter->state = IN_TEXT;
    if (filter->is_malformed || !escape_is_allowed(filter->held))
        return out;
    *out++ = ESC;
    return put(put(out, filter->held), terminator);
}

/* A byte from 0x80 to 0x9f that is no part of a character would be a C1 control. */
static char *put_single(unsigned char byte, char *out)
{
    if (byte >= 0x80 && byte < 0xa0)
        *out++ = '?';
    else if (byte >= ' ' || control_is_allowed((char)byte))
        *out++ = (char)byte;
    return out;
}

static char *take_text(struct escape_filter *filter, unsigned char byte, char *out)
{
    if (byte == ESC) {
        begin(filter, IN_ESCAPE);
    } else if (byte >= 0xc2 && byte <= 0xf4) {
        begin(filter, IN_CHARACTER);
        hold(filter, byte);
    } else {
        out = put_single(byte, out);
    }
    return out;
}

static char *take_character(struct escape_filter *filter, unsigned char byte, char *out)
{
    const unsigned char lead = (unsigned char)filter->held[0];
    bool continues = (byte & 0xc0) == 0x80;

    if (continues) {
        hold(filter, byte);
        if (filter->length < (lead >= 0xf0 ? 4U : lead >= 0xe0 ? 3U : 2U))
            return out;
    }
    filter->state = IN_TEXT;
    /* U+0080 to U+009F are the C1 controls. */
    if (is_utf8(filter->held))
        return lead == 0xc2 && byte < 0xa0 ? out : put(out, filter->held);
    for (size_t i = 0; i < filter->length; i++)
        out = put_single((unsigned char)filter->held[i], out);
    return continues ? out : take_text(filter, byte, out);
}

/* For IN_ESCAPE and IN_CSI. A control character in the middle takes effect at once. */
static char *take_sequence(struct escape_filter *filter, unsigned char byte, char *out)
{
    if (byte == ESC || byte == CAN || byte == SUB || byte > DEL) {
        filter->state = IN_TEXT;
        return take_text(filter, byte, out);
    }
    if (byte < ' ' || byte == DEL)
        return put_single(byte, out);
    hold(filter, byte);
    if (filter->length == 1 && byte == '[')
        filter->state = IN_CSI;
    else if (filter->length == 1 && strchr("]PX^_k", byte))
        filter->state = IN_STRING;
    else if (byte >= (filter->state == IN_CSI ? '@' : '0'))
        return end_sequence(filter, "", out);
    return out;
}

/* The Linux console's two commands for its palette have no terminator. */
static bool is_console_command(const struct escape_filter *filter)
{
    return strcmp(filter->held, "]R") == 0 ||
           (filter->length == strlen("]Pnrrggbb") && strncmp(filter->held, "]P", 2) == 0);
}

static bool begins_sixel(const struct escape_filter *filter)
{
    return filter->held[0] == 'P' && !filter->is_malformed &&
           strcmp(filter->held + 1 + strspn(filter->held + 1, "0123456789;"), "q") == 0;
}

static char *take_string(struct escape_filter *filter, unsigned char byte, char *out)
{
    if (byte == BEL && filter->held[0] == ']')
        return end_sequence(filter, "\a", out);
    if (byte == ESC) {
        filter->state = IN_STRING_END;
        return out;
    }
    hold(filter, byte);
    if (byte == CAN || byte == SUB || is_console_command(filter)) {
        filter->state = IN_TEXT;
    } else if (byte == 'q' && begins_sixel(filter)) {
        filter->state = IN_SIXEL;
        *out++ = ESC;
        out = put(out, filter->held);
    }
    return out;
}

static char *take_string_end(struct escape_filter *filter, unsigned char byte, char *out)
{
    if (byte == '\\')
        return end_sequence(filter, STRING_TERMINATOR, out);
    begin(filter, IN_ESCAPE);
    return take_sequence(filter, byte, out);
}

/* An image is too large to hold. Its data is printable, and we write the terminator. */
static char *take_sixel(struct escape_filter *filter, unsigned char byte, char *out)
{
    if (byte == ESC || byte == CAN || byte == SUB) {
        filter->state = IN_TEXT;
        return take_text(filter, byte, put(out, STRING_TERMINATOR));
    }
    if (byte >= ' ' && byte < DEL)
        *out++ = (char)byte;
    return out;
}

size_t escape_filter_apply(struct escape_filter *filter, const char *data, size_t length, char *out)
{
    static char *(*const take[])(struct escape_filter *, unsigned char, char *) = {
        [IN_TEXT] = take_text,       [IN_CHARACTER] = take_character,
        [IN_ESCAPE] = take_sequence, [IN_CSI] = take_sequence,
        [IN_STRING] = take_string,   [IN_STRING_END] = take_string_end,
        [IN_SIXEL] = take_sixel,
    };
    char *end = out;

    for (size_t i = 0; i < length; i++)
        end = take[filter->state](filter, (unsigned char)data[i], end);
    return (size_t)(end - out);
}

const char *escape_filter_finish(const struct escape_filter *filter)
{
    return filter->state == IN_SIXEL ? STRING_TERMINATOR : "";
}
