/* Short ways to describe and read the members of a config. An object may be NULL. */
#pragma once

#include "base/schema.h"
#include "base/strings.h"

/* Rows of a struct field. Each takes the key, and then perhaps REQUIRED. */
#define A_TEXT(...)                                                                                \
    {                                                                                              \
        .type = JSON_STRING, .key = __VA_ARGS__                                                    \
    }
#define A_NUMBER(...)                                                                              \
    {                                                                                              \
        .type = JSON_NUMBER, .key = __VA_ARGS__                                                    \
    }
#define A_FLAG(...)                                                                                \
    {                                                                                              \
        .type = JSON_BOOL, .key = __VA_ARGS__                                                      \
    }
#define AN_OBJECT(...)                                                                             \
    {                                                                                              \
        .type = JSON_OBJECT, .key = __VA_ARGS__                                                    \
    }
#define A_LIST(item, ...)                                                                          \
    {                                                                                              \
        .type = JSON_ARRAY, .item_type = JSON_##item, .key = __VA_ARGS__                           \
    }
#define REQUIRED .required = true

/* NULL if the member is missing or empty. */
const char *value_text(const struct json *object, const char *key);
bool value_flag(const struct json *object, const char *key);
struct strings value_strings(const struct json *object, const char *key);

/* A NULL `value` leaves `*number` unchanged. An id cannot be -1, which means "no change". */
int value_id(const struct json *value, uint32_t *number, struct error *error);
int value_signed(const struct json *value, int64_t *number, struct error *error);

/* schema_check(), if there is an object. */
int values_check(const struct json *object, const struct field *fields, struct error *error);

/* For an object whose keys are free, and whose values must be strings. */
int values_check_map(const struct json *object, struct error *error);

/* Fails if one of `keys`, which end in NULL, has a value other than empty, false or 0. */
int values_refuse(const struct json *object, const char *const *keys, struct error *error);

/* Fails unless the string is an absolute path. */
int value_check_path(const struct json *value, struct error *error);

struct json_writer;

/* Writes a parsed value as JSON, under `key`. */
void value_put(struct json_writer *writer, const char *key, const struct json *value);
