#include "base/json-write.h"
#include "base/text.h"
#include "cli/table.h"
#include "policy/file.h"
#include "policy/types.h"

/* Longer numbers stay strings, since many readers of JSON would round them. */
static bool is_plain_number(const char *text)
{
    enum { EXACT_DIGITS = 15 };
    size_t length = strspn(text, "0123456789.");

    return !text[length] && length <= EXACT_DIGITS;
}

static int check_encoding(const struct cli_option *option, const struct strings *arguments,
                          struct error *error)
{
    for (size_t i = 0; i < arguments->count; i++)
        if (!is_utf8(arguments->items[i]))
            return fail(error, "--%s '%s' is not UTF-8, so a policy file cannot hold it",
                        option->name, arguments->items[i]);
    return 0;
}

static void put_list(struct json_writer *writer, const char *key, const struct strings *arguments,
                     const struct strings *optional_paths)
{
    json_open_array(writer, key);
    for (size_t i = 0; i < arguments->count; i++)
        json_put_string(writer, NULL, arguments->items[i]);
    for (size_t i = 0; i < optional_paths->count; i++) {
        AUTO_FREE char *path = path_escape(optional_paths->items[i]);

        json_open_object(writer, NULL);
        json_put_string(writer, "path", path);
        json_put_bool(writer, "optional", true);
        json_close_object(writer);
    }
    json_close_array(writer);
}

static int put_option(struct json_writer *writer, const struct cli_option *option,
                      const struct policy *policy, struct error *error)
{
    AUTO(strings_free) struct strings arguments = {0};
    /* A file to hide may appear later, so it stays optional. Other paths are settled by now. */
    const struct strings optional =
        option->type == &hidden_type ? policy->optional_hidden : (struct strings){0};

    option->type->format((const char *)policy + option->offset, &arguments);
    if (check_encoding(option, &arguments, error) < 0 ||
        check_encoding(option, &optional, error) < 0)
        return -1;
    if (arguments.count == 0 && optional.count == 0)
        return 0;
    if (option->type->repeatable)
        put_list(writer, option->name, &arguments, &optional);
    else if (!option->argument)
        json_put_bool(writer, option->name, true);
    else if (option->type->numeric && is_plain_number(arguments.items[0]))
        json_put_number(writer, option->name, arguments.items[0]);
    else
        json_put_string(writer, option->name, arguments.items[0]);
    return 0;
}

char *policy_format(const struct tool *tool, const struct policy *policy, struct error *error)
{
    AUTO_FREE const struct cli_option **options = tool_options(tool);
    struct json_writer *writer = json_start(true);
    int result = 0;

    json_open_object(writer, NULL);
    json_put_integer(writer, "version", POLICY_VERSION);
    for (size_t i = 0; options[i] && result == 0; i++)
        if (is_policy_key(options[i]))
            result = put_option(writer, options[i], policy, error);
    json_close_object(writer);
    AUTO_FREE char *document = json_finish(writer);

    return result == 0 ? take_pointer(&document) : NULL;
}
