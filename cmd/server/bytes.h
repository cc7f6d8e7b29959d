/* Any bytes, in and out of JSON strings. */
#pragma once

#include "cmd/server/broker.h"

/* The start and the end of a stream. Zero but for `cap` is empty. */
struct excerpt {
    size_t cap;
    char *data;
    size_t length;
    uint64_t total;
};

void excerpt_add(struct excerpt *excerpt, const char *data, size_t length);
void excerpt_free(struct excerpt *excerpt);

/* A command's stdout and stderr. */
struct outputs {
    struct excerpt streams[2];
};

struct outputs outputs_start(size_t cap);
void outputs_free(struct outputs *outputs);

/* Two keys of the result. Text says where and how much is left out; base64 is only the start.
 * Returns whether anything is. */
bool outputs_put(const struct outputs *outputs, const struct call *call);

/* As text, NUL and what is not UTF-8 become U+FFFD. */
void bytes_put(struct json_writer *json, const char *key, const char *data, size_t length,
               bool base64);

/* The length without a last character that is not complete. */
size_t bytes_whole(const char *data, size_t length);

/* Whether the call's `encoding` asks for it. */
bool wants_base64(const struct call *call);

/* Returns a sealed file of what that argument stands for. */
int bytes_of_argument(const struct call *call, const char *name, bool base64, struct error *error);

/* The same, of these. */
int bytes_file(const char *data, size_t length, struct error *error);
