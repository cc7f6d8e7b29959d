/* Reading the JSON documents of images. A member of the wrong type reads as missing. */
#pragma once

#include <stdint.h>

#include "base/json-read.h"
#include "base/strings.h"

/* NULL if the member is missing or empty. */
const char *field_text(const struct json *object, const char *key);

/* The same, as a copy. */
char *field_copy(const struct json *object, const char *key);

bool field_flag(const struct json *object, const char *key);

/* Returns whether the member is a whole number from 0 to INT64_MAX. */
bool field_count(const struct json *object, const char *key, uint64_t *count);

/* Never NULL: a missing list is an empty one. */
const struct json *field_list(const struct json *object, const char *key);

/* Appends a list of strings. Anything else but null is an error. */
int field_strings(const struct json *object, const char *key, struct strings *list,
                  struct error *error);
