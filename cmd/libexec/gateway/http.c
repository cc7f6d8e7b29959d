/* HTTP/1.1, by RFC 9112. Input that the RFC lets a parser tolerate is refused if a second parser
 * might read it differently. */
#include "http.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <strings.h>

#include "base/strings.h"

#define BLANKS " \t"
#define DIGITS "0123456789"
#define TOKEN "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ" DIGITS "!#$%&'*+-.^_`|~"

static const char *const hop_by_hop[] = {
    "Connection",       "Host", "Keep-Alive", "Proxy-Authorization",
    "Proxy-Connection", "TE",   "Upgrade",    NULL,
};

char *http_read_line(struct stream *stream, usec_t deadline)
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
        const char *line = http_read_line(stream, deadline);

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

size_t head_find(const struct head *head, const char *name, const char **value)
{
    size_t count = 0;

    *value = "";
    for (const struct field *field = head->fields; field < head->fields + head->count; field++)
        if (strcasecmp(field->name, name) == 0) {
            *value = field->value;
            count++;
        }
    return count;
}

bool head_lists(const struct head *head, const char *name, const char *word)
{
    const size_t length = strlen(word);

    for (const struct field *field = head->fields; field < head->fields + head->count; field++) {
        const char *at = strcasecmp(field->name, name) == 0 ? field->value : "";

        for (; *(at += strspn(at, ", \t")); at += strcspn(at, ", \t"))
            if (strcspn(at, ", \t") == length && strncasecmp(at, word, length) == 0)
                return true;
    }
    return false;
}

static bool is_among(const char *name, const char *const *names)
{
    for (; names && *names; names++)
        if (strcasecmp(name, *names) == 0)
            return true;
    return false;
}

void head_print_fields(const struct head *head, const char *const *dropped, FILE *out)
{
    /* Without these the next hop would parse the body differently. */
    static const char *const framing[] = {"Content-Length", "Transfer-Encoding", NULL};

    for (const struct field *field = head->fields; field < head->fields + head->count; field++)
        if (!is_among(field->name, hop_by_hop) && !is_among(field->name, dropped) &&
            (is_among(field->name, framing) || !head_lists(head, "Connection", field->name)))
            fprintf(out, "%s: %s\r\n", field->name, field->value);
}

int body_find(const struct head *head, bool is_response, struct body *body)
{
    enum { MOST_DIGITS = 18 };
    const char *length, *encoding;
    const size_t lengths = head_find(head, "Content-Length", &length);
    const size_t encodings = head_find(head, "Transfer-Encoding", &encoding);
    const size_t digits = strspn(length, DIGITS);

    *body = (struct body){encodings > 0, is_response && !lengths && !encodings ? UNTIL_END : 0};
    if (lengths + encodings > 1 ||
        (lengths && (!digits || digits > MOST_DIGITS || length[digits])) ||
        (encodings && (strcasecmp(encoding, "chunked") != 0 ||
                       !streq(head->words[is_response ? 0 : 2], "HTTP/1.1"))))
        return -1;
    if (lengths)
        body->length = strtoull(length, NULL, 10);
    return 0;
}

int chunk_begin(struct stream *from, uint64_t *size)
{
    enum { MOST_DIGITS = 15 };
    const char *line = http_read_line(from, NEVER);
    const size_t digits = line ? strspn(line, DIGITS "abcdefABCDEF") : 0;

    if (!digits || digits > MOST_DIGITS || !strchr(";" BLANKS, line[digits]))
        return -1;
    *size = strtoull(line, NULL, 16);
    return 0;
}

int chunk_end(struct stream *from)
{
    const char *line = http_read_line(from, NEVER);

    return line && !*line ? 0 : -1;
}
