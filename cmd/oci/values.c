#include "cmd/oci/values.h"

#include <errno.h>
#include <stdlib.h>

#include "base/json-write.h"

const char *value_text(const struct json *object, const char *key)
{
    const struct json *member = schema_member(object, key);

    return member ? member->text : NULL;
}

bool value_flag(const struct json *object, const char *key)
{
    const struct json *member = schema_member(object, key);

    return member && member->boolean;
}

struct strings value_strings(const struct json *object, const char *key)
{
    const struct json *list = schema_list(object, key);
    struct strings strings = {0};

    for (size_t i = 0; i < list->count; i++)
        strings_add(&strings, list->items[i].text ?: "");
    return strings;
}

int value_id(const struct json *value, uint32_t *number, struct error *error)
{
    uint64_t wide = *number;

    if (schema_number(value, UINT32_MAX - 1, &wide, error) < 0)
        return -1;
    *number = (uint32_t)wide;
    return 0;
}

int value_signed(const struct json *value, int64_t *number, struct error *error)
{
    char *end;

    if (!value)
        return 0;
    errno = 0;
    *number = strtoll(value->text, &end, 10);
    if (errno || *end)
        return fail_at(error, value, "expected a whole number, not %.80s", value->text);
    return 0;
}

int values_check(const struct json *object, const struct field *fields, struct error *error)
{
    return object ? schema_check(object, fields, error) : 0;
}

int values_check_map(const struct json *object, struct error *error)
{
    for (size_t i = 0; object && i < object->count; i++)
        if (object->items[i].type != JSON_STRING)
            return fail_at(error, &object->items[i], "expected a string, not %s",
                           json_type_name(object->items[i].type));
    return 0;
}

int values_refuse(const struct json *object, const char *const *keys, struct error *error)
{
    for (; *keys; keys++) {
        const struct json *value = schema_member(object, *keys);

        if (value && (value->count || value->boolean || (value->text && !streq(value->text, "0"))))
            return fail_at(error, value, "sbx-oci cannot enforce this");
    }
    return 0;
}

int value_check_path(const struct json *value, struct error *error)
{
    if (*value->text != '/')
        return fail_at(error, value, "'%.200s' is not an absolute path", value->text);
    return 0;
}

void value_put(struct json_writer *writer, const char *key, const struct json *value)
{
    bool object = value->type == JSON_OBJECT;

    if (object || value->type == JSON_ARRAY) {
        (object ? json_open_object : json_open_array)(writer, key);
        for (size_t i = 0; i < value->count; i++)
            value_put(writer, value->items[i].key, &value->items[i]);
        (object ? json_close_object : json_close_array)(writer);
    } else if (value->type == JSON_BOOL) {
        json_put_bool(writer, key, value->boolean);
    } else {
        (value->type == JSON_NUMBER ? json_put_number : json_put_string)(writer, key, value->text);
    }
}
