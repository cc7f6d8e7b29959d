#include <errno.h>
#include <sys/param.h>

#include "exchange.h"

/* RFC 6455, section 5.2. */
enum { FRAME_FINAL = 0x80, FRAME_CONTROL = 0x08, FRAME_OPCODE = 0x0f };
enum { LONGEST_SHORT_FRAME = 125, LENGTH_IN_16_BITS, LENGTH_IN_64_BITS };

enum { LONGEST_PREFIX = 24 };

/* Sends bytes on as they come, but holds back an end that could start a secret. */
struct writer {
    struct stream *to;
    const struct replacements *echoes;
    enum framing { AS_BYTES, AS_CHUNKS, AS_FRAMES } framing;
    unsigned char opcode; /* of the next frame */
    size_t held;
    /* Room for a prefix; the bytes that are held, and then a new piece; the end of a chunk. */
    char buffer[LONGEST_PREFIX + LONGEST_ECHO + STREAM_BUFFER + 2];
};

static struct writer *writer_make(struct stream *to, const struct replacements *echoes,
                                  enum framing framing)
{
    struct writer *writer = xrealloc(NULL, 1, sizeof(*writer));

    writer->to = to;
    writer->echoes = echoes;
    writer->framing = framing;
    writer->opcode = 0;
    writer->held = 0;
    return writer;
}

static size_t format_frame(char *prefix, unsigned first, uint64_t length)
{
    const size_t width = length <= LONGEST_SHORT_FRAME ? 0 : length <= UINT16_MAX ? 2 : 8;

    prefix[0] = (char)first;
    prefix[1] = (char)(!width ? length : width == 2 ? LENGTH_IN_16_BITS : LENGTH_IN_64_BITS);
    for (size_t i = 0; i < width; i++)
        prefix[2 + i] = (char)(length >> 8 * (width - 1 - i));
    return 2 + width;
}

static int writer_put(struct writer *writer, const char *data, size_t length, bool is_last)
{
    char prefix[LONGEST_PREFIX], displaced[2], *start = writer->buffer + LONGEST_PREFIX;
    size_t before = 0, after = 0;

    memcpy(start + writer->held, data, length);
    length += writer->held;
    const size_t settled =
        writer->echoes ? replacements_apply(writer->echoes, start, length, is_last) : length;

    memcpy(displaced, start + settled, sizeof(displaced));
    if (writer->framing == AS_CHUNKS && settled) {
        before = (size_t)snprintf(prefix, sizeof(prefix), "%zx\r\n", settled);
        after = sizeof(displaced);
        memcpy(start + settled, "\r\n", after);
    } else if (writer->framing == AS_FRAMES && (settled || is_last)) {
        before = format_frame(prefix, writer->opcode | (is_last ? FRAME_FINAL : 0), settled);
        writer->opcode = 0;
    }
    memcpy(start - before, prefix, before);
    if (stream_send(writer->to, start - before, before + settled + after) < 0)
        return -1;
    memcpy(start + settled, displaced, sizeof(displaced));
    writer->held = length - settled;
    memmove(start, start + settled, writer->held);
    return 0;
}

/* `is_last` says that nothing follows these bytes. */
static int copy_bytes(struct stream *from, struct writer *to, uint64_t count, bool is_last)
{
    do {
        if (count && stream_await(from, 1, NEVER) < 0)
            return errno == EPIPE && count == UNTIL_END ? writer_put(to, "", 0, true) : -1;
        const size_t length = MIN(from->end - from->start, count);

        count -= count == UNTIL_END ? 0 : length;
        if (writer_put(to, from->data + from->start, length, is_last && !count) < 0)
            return -1;
        from->start += length;
    } while (count);
    return 0;
}

static int end_chunks(struct stream *from, struct writer *writer, bool keeps_trailers)
{
    char *line;

    if (writer_put(writer, "", 0, true) < 0 || stream_print(writer->to, "0\r\n") < 0)
        return -1;
    while ((line = http_read_line(from, NEVER)) && *line) {
        if (writer->echoes)
            replacements_apply(writer->echoes, line, strlen(line), true);
        if (keeps_trailers && stream_print(writer->to, "%s\r\n", line) < 0)
            return -1;
    }
    return line ? stream_print(writer->to, "\r\n") : -1;
}

int body_copy(struct stream *from, struct stream *to, const struct body *body, bool keeps_trailers,
              const struct replacements *echoes)
{
    if (!body->chunked && (!echoes || !body->length))
        return stream_copy(from, to, body->length);
    AUTO_FREE struct writer *writer = writer_make(to, echoes, body->chunked ? AS_CHUNKS : AS_BYTES);

    if (!body->chunked)
        return copy_bytes(from, writer, body->length, true);
    for (uint64_t size; chunk_begin(from, &size) == 0;) {
        if (!size)
            return end_chunks(from, writer, keeps_trailers);
        if (copy_bytes(from, writer, size, false) < 0 || chunk_end(from) < 0)
            break;
    }
    return -1;
}

/* Refuses a mask, and an extension's bits: either would hide the payload. */
static int read_frame_head(struct stream *stream, unsigned char *first, uint64_t *length)
{
    if (stream_await(stream, 2, NEVER) < 0)
        return -1;
    *first = (unsigned char)stream->data[stream->start++];
    *length = (unsigned char)stream->data[stream->start++];
    const size_t width = *length == LENGTH_IN_16_BITS ? 2 : *length == LENGTH_IN_64_BITS ? 8 : 0;

    errno = EBADMSG;
    if ((*first & ~(FRAME_FINAL | FRAME_OPCODE)) || *length > LENGTH_IN_64_BITS ||
        stream_await(stream, width, NEVER) < 0)
        return -1;
    for (size_t i = 0; i < width; i++)
        *length = (i ? *length << 8 : 0) | (unsigned char)stream->data[stream->start++];
    /* A control frame must not be cut in two. */
    return *length > INT64_MAX ? -1 : stream_await(stream, MIN(*length, STREAM_BUFFER), NEVER);
}

/* A value may span the frames of a message, but nothing is held past a message's end. */
int frames_copy(struct stream *from, struct stream *to, const struct replacements *echoes)
{
    if (!echoes)
        return stream_copy(from, to, UNTIL_END);
    AUTO_FREE struct writer *message = writer_make(to, echoes, AS_FRAMES);
    AUTO_FREE struct writer *control = writer_make(to, echoes, AS_FRAMES);
    unsigned char first;
    uint64_t length;

    while (read_frame_head(from, &first, &length) == 0) {
        struct writer *writer = first & FRAME_CONTROL ? control : message;

        writer->opcode = (first & FRAME_OPCODE) ?: writer->opcode;
        if (copy_bytes(from, writer, length, first & FRAME_FINAL) < 0)
            return -1;
    }
    return errno == EPIPE ? 0 : -1;
}
