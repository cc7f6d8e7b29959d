/* HTTP/1.1, by RFC 9112. Input that the RFC lets a parser tolerate is refused if a second parser
 * might read it differently. */
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <strings.h>

#include "base/file.h"
#include "gateway.h"

#define BLANKS " \t"
#define DIGITS "0123456789"
#define TOKEN "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ" DIGITS "!#$%&'*+-.^_`|~"

static const char *const hop_by_hop[] = {
    "Connection", "Host", "Keep-Alive", "Proxy-Authorization", "Proxy-Connection", "TE", "Upgrade",
};

/* The next line, without its end. It is good until the stream is read again. */
static char *read_line(struct stream *stream, usec_t deadline)
{
    char *end;

    for (size_t seen = 0; !(end = memchr(stream->data + stream->start + seen, '\n',
                                         stream->end - stream->start - seen));) {
        seen = stream->end - stream->start;
        if (stream_fill(stream, deadline) < 0)
            return NULL;
    }
    char *line = stream->data + stream->start;

    stream->start = (size_t)(end + 1 - stream->data);
    end -= end > line && end[-1] == '\r';
    errno = EBADMSG;
    for (const char *at = line; at < end; at++)
        if (((unsigned char)*at < ' ' && *at != '\t') || *at == '\x7f')
            return NULL;
    *end = '\0';
    return line;
}

static int parse_field(char *line, struct head *head)
{
    size_t length = strspn(line, TOKEN);

    errno = head->count == MOST_FIELDS ? EMSGSIZE : EBADMSG;
    if (!length || line[length] != ':' || head->count == MOST_FIELDS)
        return -1;
    line[length] = '\0';
    char *value = line + length + 1;

    value += strspn(value, BLANKS);
    for (char *end = strchr(value, '\0'); end > value && strchr(BLANKS, end[-1]);)
        *--end = '\0';
    head->fields[head->count++] = (struct field){line, value};
    return 0;
}

static int parse_start(char *line, struct head *head)
{
    head->words[0] = strsep(&line, " ");
    head->words[1] = strsep(&line, " ");
    head->words[2] = line ?: (char *)"";
    errno = EBADMSG;
    return head->words[1] && *head->words[0] && *head->words[1] ? 0 : -1;
}

int head_read(struct stream *stream, struct head *head, usec_t deadline)
{
    size_t used = 0;

    head_free(head);
    head->text = xrealloc(NULL, STREAM_BUFFER, 1);
    for (;;) {
        const char *line = read_line(stream, deadline);

        if (!line)
            return -1;
        if (!*line && head->words[0])
            return 0;
        size_t size = strlen(line) + 1;

        errno = EMSGSIZE;
        if (size > STREAM_BUFFER - used)
            return -1;
        char *copy = memcpy(head->text + used, line, size);

        used += size;
        if (*copy && (head->words[0] ? parse_field(copy, head) : parse_start(copy, head)) < 0)
            return -1;
    }
}

void head_free(struct head *head)
{
    free(take_pointer(&head->text));
    head->words[0] = NULL;
    head->count = 0;
}

static bool is_hop_by_hop(const char *name)
{
    for (size_t i = 0; i < COUNT(hop_by_hop); i++)
        if (strcasecmp(name, hop_by_hop[i]) == 0)
            return true;
    return false;
}

/* Never drops the fields that frame the body: the next hop would then parse it differently. */
static bool is_named_in_connection(const struct head *head, const char *name)
{
    const size_t length = strlen(name);

    if (strcasecmp(name, "Content-Length") == 0 || strcasecmp(name, "Transfer-Encoding") == 0)
        return false;
    for (const struct field *field = head->fields; field < head->fields + head->count; field++) {
        const char *word = strcasecmp(field->name, "Connection") == 0 ? field->value : "";

        for (; *(word += strspn(word, ", \t")); word += strcspn(word, ", \t"))
            if (strcspn(word, ", \t") == length && strncasecmp(word, name, length) == 0)
                return true;
    }
    return false;
}

int head_send(int to, const char *start, const struct head *head)
{
    AUTO_FREE char *text = NULL;
    size_t length;
    FILE *out = open_memstream(&text, &length);

    if (!out)
        return -1;
    fputs(start, out);
    for (const struct field *field = head->fields; field < head->fields + head->count; field++)
        if (!is_hop_by_hop(field->name) && !is_named_in_connection(head, field->name))
            fprintf(out, "%s: %s\r\n", field->name, field->value);
    fputs("Connection: close\r\n\r\n", out);
    return fclose(out) == 0 ? write_all(to, text, length) : -1;
}

int body_find(const struct head *head, struct body *body)
{
    enum { MOST_DIGITS = 18 };
    unsigned framings = 0;

    *body = (struct body){0};
    for (const struct field *field = head->fields; field < head->fields + head->count; field++) {
        size_t digits = strspn(field->value, DIGITS);

        if (strcasecmp(field->name, "Content-Length") == 0) {
            if (framings++ || !digits || digits > MOST_DIGITS || field->value[digits])
                return -1;
            body->length = strtoull(field->value, NULL, 10);
        } else if (strcasecmp(field->name, "Transfer-Encoding") == 0) {
            if (framings++ || strcasecmp(field->value, "chunked") != 0 ||
                !streq(head->words[2], "HTTP/1.1"))
                return -1;
            body->chunked = true;
        }
    }
    return 0;
}

/* The framing is written anew, without extensions or trailers. */
static int copy_chunks(struct stream *from, int to)
{
    enum { MOST_DIGITS = 15 };

    for (;;) {
        const char *line = read_line(from, NEVER);
        size_t digits = line ? strspn(line, DIGITS "abcdefABCDEF") : 0;

        if (!digits || digits > MOST_DIGITS || !strchr(";" BLANKS, line[digits]))
            return -1;
        uint64_t size = strtoull(line, NULL, 16);

        if (!size)
            return dprintf(to, "0\r\n\r\n") < 0 ? -1 : 0;
        if (dprintf(to, "%jx\r\n", (uintmax_t)size) < 0 || stream_copy(from, to, size) < 0 ||
            !(line = read_line(from, NEVER)) || *line || dprintf(to, "\r\n") < 0)
            return -1;
    }
}

int body_copy(struct stream *from, int to, const struct body *body)
{
    return body->chunked ? copy_chunks(from, to) : stream_copy(from, to, body->length);
}
