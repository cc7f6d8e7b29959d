#include "base/schema.h"

#include <errno.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/nearest.h"

int fail_at(struct error *error, const struct json *value, const char *format, ...)
{
    char text[sizeof(error->text)];
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(text, sizeof(text), format, arguments);
    va_end(arguments);
    if (value->key)
        return fail(error, "line %u: '%s': %s", value->line, value->key, text);
    return fail(error, "line %u: %s", value->line, text);
}

static int unknown_key(const struct json *member, const struct field *fields, struct error *error)
{
    AUTO(strings_free) struct strings known = {0};

    for (; fields->key; fields++)
        strings_add(&known, fields->key);
    fail(error, "line %u: unknown key '%.80s'", member->line, member->key);
    suggest_nearest(error, member->key, &known, "");
    return -1;
}

static int check_member(const struct json *member, const struct field *fields, bool strict,
                        struct error *error)
{
    const struct field *field = fields;

    while (field->key && !streq(field->key, member->key))
        field++;
    if (!field->key)
        return strict ? unknown_key(member, fields, error) : 0;
    if (member->type != field->type && member->type != JSON_NULL)
        return fail_at(error, member, "expected %s, not %s", json_type_name(field->type),
                       json_type_name(member->type));
    for (size_t i = 0; member->type == JSON_ARRAY && i < member->count; i++)
        if (member->items[i].type != field->item_type)
            return fail(error, "line %u: '%s': expected %s in the list, not %s",
                        member->items[i].line, member->key, json_type_name(field->item_type),
                        json_type_name(member->items[i].type));
    return 0;
}

static int check(const struct json *object, const struct field *fields, bool strict,
                 struct error *error)
{
    if (object->type != JSON_OBJECT)
        return fail_at(error, object, "expected %s, not %s", json_type_name(JSON_OBJECT),
                       json_type_name(object->type));
    for (size_t i = 0; i < object->count; i++)
        if (check_member(&object->items[i], fields, strict, error) < 0)
            return -1;
    for (; fields->key; fields++)
        if (fields->required && !schema_member(object, fields->key))
            return fail_at(error, object, "'%s' is missing", fields->key);
    return 0;
}

int schema_check(const struct json *object, const struct field *fields, struct error *error)
{
    return check(object, fields, true, error);
}

int schema_check_known(const struct json *object, const struct field *fields, struct error *error)
{
    return check(object, fields, false, error);
}

const struct json *schema_member(const struct json *object, const char *key)
{
    const struct json *member = json_member(object, key);

    if (!member || member->type == JSON_NULL || (member->type == JSON_STRING && !*member->text))
        return NULL;
    return member;
}

const struct json *schema_list(const struct json *object, const char *key)
{
    static const struct json empty = {.type = JSON_ARRAY};
    const struct json *member = schema_member(object, key);

    return member ? member : &empty;
}

int schema_number(const struct json *value, uint64_t maximum, uint64_t *number, struct error *error)
{
    char *end;

    if (!value)
        return 0;
    errno = 0;
    *number = strtoull(value->text, &end, 10);
    if (errno || *end || *value->text == '-' || *number > maximum)
        return fail_at(error, value, "expected a whole number from 0 to %" PRIu64 ", not %.80s",
                       maximum, value->text);
    return 0;
}

int schema_choice(const struct json *value, const char *what, const struct choice *choices,
                  uint32_t *chosen, struct error *error)
{
    AUTO(strings_free) struct strings known = {0};
    const char *example = choices->name;

    for (; choices->name; choices++) {
        if (streq(choices->name, value->text)) {
            *chosen = choices->value;
            return 0;
        }
        strings_add(&known, choices->name);
    }
    fail_at(error, value, "unknown %s '%.80s'", what, value->text);
    if (!suggest_nearest(error, value->text, &known, ""))
        error_remedy(error, "expected one such as %s", example);
    return -1;
}
