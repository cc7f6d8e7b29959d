#include "base/json-write.h"
#include "base/text.h"
#include "cli/table.h"
#include "policy/file.h"

/* Longer numbers stay strings, since many readers of JSON would round them. */
static bool is_plain_number(const char *text)
{
    enum { EXACT_DIGITS = 15 };
    size_t length = strspn(text, "0123456789.");

    return !text[length] && length <= EXACT_DIGITS;
}

static int put_option(struct json_writer *writer, const struct cli_option *option,
                      const struct policy *policy, struct error *error)
{
    AUTO(strings_free) struct strings arguments = {0};

    option->type->format((const char *)policy + option->offset, &arguments);
    for (size_t i = 0; i < arguments.count; i++)
        if (!is_utf8(arguments.items[i]))
            return fail(error, "--%s '%s' is not UTF-8, so a policy file cannot hold it",
                        option->name, arguments.items[i]);
    if (arguments.count == 0)
        return 0;
    if (option->type->repeatable)
        json_put_strings(writer, option->name, arguments.items);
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
