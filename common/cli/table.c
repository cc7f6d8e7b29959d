#include "cli/table.h"

/* The parser acts on these itself, so they have no field. */
static const struct option_type standard_type = {0};

const struct cli_option standard_options[] = {
    [STANDARD_HELP] = {"help", 'h', .type = &standard_type, .help = "show the help and exit"},
    [STANDARD_VERSION] = {"version", 'V', .type = &standard_type,
                          .help = "show the version and exit"},
    {0},
};

const struct option_group *tool_group(const struct tool *tool, size_t index)
{
    static const struct option_group standard = {.title = "Help", .options = standard_options};
    size_t count = 0;

    while (tool->groups[count])
        count++;
    return index < count ? tool->groups[index] : index == count ? &standard : NULL;
}

static const struct cli_option **add_group(const struct cli_option **all, size_t *count,
                                           const struct option_group *group)
{
    for (const struct cli_option *option = group->options; option->name || option->letter;
         option++) {
        all = array_grow(all, *count, sizeof(void *));
        all[(*count)++] = option;
    }
    return all;
}

static const struct cli_option **gather(const struct tool *tool,
                                        const struct option_group *const *more)
{
    const struct cli_option **all = NULL;
    size_t count = 0;

    for (size_t i = 0; tool_group(tool, i); i++)
        all = add_group(all, &count, tool_group(tool, i));
    for (; more && *more; more++)
        all = add_group(all, &count, *more);
    return array_grow(all, count, sizeof(void *));
}

const struct cli_option **tool_options(const struct tool *tool)
{
    return gather(tool, NULL);
}

const struct cli_option **tool_all_options(const struct tool *tool)
{
    return gather(tool, tool->unlisted);
}

char *option_spelling(const struct cli_option *option)
{
    return option->name ? xasprintf("--%s", option->name) : xasprintf("-%c", option->letter);
}

char *option_choices(const struct cli_option *option, const char *separator)
{
    char *list = xstrdup(option->choices(0));

    for (size_t i = 1; option->choices(i); i++) {
        AUTO_FREE char *old = list;

        list = xasprintf("%s%s%s", old, separator, option->choices(i));
    }
    return list;
}
