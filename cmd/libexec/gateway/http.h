/* HTTP/1.1's heads and the framing of its bodies. */
#pragma once

#include "stream.h"

enum { MOST_FIELDS = 256 };

struct head {
    char *text; /* the rest points into it */
    char *words[3];
    struct field {
        char *name, *value;
    } fields[MOST_FIELDS];
    size_t count;
};

/* Reads the head of a request or a response. Fails with EBADMSG, or as stream_fill() does. */
int head_read(struct stream *stream, struct head *head, usec_t deadline);
void head_free(struct head *head);

/* How many fields have that name. `value` gets the last one's, or "". */
size_t head_find(const struct head *head, const char *name, const char **value);

/* Whether a field of that name has `word` in its list. */
bool head_lists(const struct head *head, const char *name, const char *word);

/* Prints the fields, but for Host, those that concern only one hop, and those in `dropped`, which
 * ends in NULL or is NULL. */
void head_print_fields(const struct head *head, const char *const *dropped, FILE *out);

struct body {
    bool chunked;
    uint64_t length; /* may be UNTIL_END for a response */
};

/* Returns -1 if two readers could disagree on where the message ends. */
int body_find(const struct head *head, bool is_response, struct body *body);

/* The next line, without its end, or NULL. It is good until the stream is read again. */
char *http_read_line(struct stream *stream, usec_t deadline);

/* These read what precedes a chunk's data, and what follows it. */
int chunk_begin(struct stream *from, uint64_t *size);
int chunk_end(struct stream *from);
