/* Checking the shape of a profile or a container's config. The text of an error starts with "line
 * N: ". */
#pragma once

#include <stdint.h>

#include "base/json-read.h"

/* A table of these ends with a NULL key. */
struct field {
    const char *key;
    enum json_type type;
    enum json_type item_type; /* for a list */
    bool required;
};

/* A table of these ends with a NULL name. */
struct choice {
    const char *name;
    uint32_t value;
};

/* Fails with the line of `value` and, if it has one, its key. */
int fail_at(struct error *error, const struct json *value, const char *format, ...) PRINTF(3, 4);

/* Refuses unknown keys, wrong types and missing keys. Null counts as missing. */
int schema_check(const struct json *object, const struct field *fields, struct error *error);

/* The same, but unknown keys are ignored. */
int schema_check_known(const struct json *object, const struct field *fields, struct error *error);

/* The member `key`, or NULL if it is missing, null or "", as Go writes what is not set. */
const struct json *schema_member(const struct json *object, const char *key);

/* The same for a list, except that a missing one is empty. */
const struct json *schema_list(const struct json *object, const char *key);

/* Reads a whole number of at most `maximum`. If `value` is NULL, `*number` is unchanged. */
int schema_number(const struct json *value, uint64_t maximum, uint64_t *number,
                  struct error *error);

/* Looks a string up. `what` is a noun for the message, such as "action". */
int schema_choice(const struct json *value, const char *what, const struct choice *choices,
                  uint32_t *chosen, struct error *error);
