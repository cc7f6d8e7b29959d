#include "image/fields.h"

#include "base/units.h"

static const struct json *typed(const struct json *object, const char *key, enum json_type type)
{
    const struct json *member = json_member(object, key);

    return member && member->type == type ? member : NULL;
}

const char *field_text(const struct json *object, const char *key)
{
    const struct json *member = typed(object, key, JSON_STRING);

    return member && *member->text ? member->text : NULL;
}

char *field_copy(const struct json *object, const char *key)
{
    const char *text = field_text(object, key);

    return text ? xstrdup(text) : NULL;
}

bool field_flag(const struct json *object, const char *key)
{
    const struct json *member = typed(object, key, JSON_BOOL);

    return member && member->boolean;
}

bool field_count(const struct json *object, const char *key, uint64_t *count)
{
    const struct json *member = typed(object, key, JSON_NUMBER);
    struct error ignored;

    return member && parse_count(member->text, count, &ignored) == 0;
}

const struct json *field_list(const struct json *object, const char *key)
{
    static const struct json empty = {.type = JSON_ARRAY};

    return typed(object, key, JSON_ARRAY) ?: &empty;
}

int field_strings(const struct json *object, const char *key, struct strings *list,
                  struct error *error)
{
    const struct json *member = json_member(object, key);

    if (!member || member->type == JSON_NULL)
        return 0;
    if (member->type != JSON_ARRAY)
        return fail(error, "'%s' is %s, not a list", key, json_type_name(member->type));
    for (size_t i = 0; i < member->count; i++) {
        if (member->items[i].type != JSON_STRING)
            return fail(error, "'%s' holds %s", key, json_type_name(member->items[i].type));
        strings_add(list, member->items[i].text);
    }
    return 0;
}
