/* Filters a sandbox's output on its way to the caller's terminal.
 *
 * Each escape sequence is held until it is complete, and passed on only if escape-rules.h allows
 * it. A terminal therefore never has to decide what a malformed one means. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* Longer sequences are dropped, but for sixel images. */
enum { ESCAPE_LONGEST = 4096 };

/* The most that `length` bytes can turn into. */
#define ESCAPE_FILTER_ROOM(length) (2 * (length) + ESCAPE_LONGEST)

/* All zeros at the start of a stream. */
struct escape_filter {
    enum escape_state {
        IN_TEXT,
        IN_CHARACTER, /* of several bytes */
        IN_ESCAPE,
        IN_CSI,
        IN_STRING, /* OSC, DCS and the like, which run up to a terminator */
        IN_STRING_END,
        IN_SIXEL,
    } state;
    char held[ESCAPE_LONGEST]; /* the character, or what followed ESC; ends in NUL */
    size_t length;
    bool is_malformed;
};

/* Filters the next bytes of the stream. Returns how many bytes it has put in `out`. */
size_t escape_filter_apply(struct escape_filter *filter, const char *data, size_t length,
                           char *out);

/* What to write when the stream ends, so that the terminal is not left within an image. */
const char *escape_filter_finish(const struct escape_filter *filter);
