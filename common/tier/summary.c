#include "tier/summary.h"

#include "base/text.h"
#include "cli/table.h"
#include "policy/file.h"
#include "policy/types.h"

static void add_option(const struct cli_option *option, const struct policy *policy,
                       struct strings *lines)
{
    AUTO(strings_free) struct strings arguments = {0};

    if (option->type == &network_type && policy->network == NETWORK_NONE)
        return;
    option->type->format((const char *)policy + option->offset, &arguments);
    for (size_t i = 0; i < arguments.count; i++) {
        AUTO_FREE char *quoted = text_quote(arguments.items[i]);

        strings_push(lines, option->argument ? xasprintf("  --%s %s", option->name, quoted)
                                             : xasprintf("  --%s", option->name));
    }
}

void policy_summarize(const struct tool *tool, const struct policy *policy,
                      const struct policy_inputs *inputs, struct strings *lines)
{
    AUTO_FREE const struct cli_option **options = tool_options(tool);
    size_t before = lines->count;

    for (size_t i = 0; options[i]; i++)
        if (is_policy_key(options[i]))
            add_option(options[i], policy, lines);
    for (size_t i = 0; i < inputs->missing.count; i++)
        strings_push(lines, xasprintf("  %s, once it exists", inputs->missing.items[i]));
    for (size_t i = 0; i < policy->optional_hidden.count; i++) {
        AUTO_FREE char *option = path_option("--hide", policy->optional_hidden.items[i]);

        strings_push(lines, xasprintf("  %s, if it exists", option));
    }
    /* An entry without a value passes on the caller's, which may be a secret. */
    for (size_t i = 0; i < policy->file_env.count; i++)
        if (!strchr(policy->file_env.items[i], '='))
            strings_push(lines,
                         xasprintf("  --env '%s', from an env file", policy->file_env.items[i]));
    /* The target comes first, since the end of a very long line is cut off. */
    for (const struct policy_input *input = inputs->items; input < inputs->items + inputs->count;
         input++)
        if (*input->target && !streq(input->target, input->path))
            strings_push(lines,
                         xasprintf("  '%s' is where '%s' leads", input->target, input->path));
    if (lines->count == before)
        strings_add(lines, "  no options");
}
