/* Tools whose first operand is a command. */
#include <stdlib.h>

#include "base/nearest.h"
#include "cli/parse.h"

static const struct tool_command *find_command(const struct tool *tool, const char *word)
{
    AUTO(strings_free) struct strings known = {0};
    struct error error;

    if (!word)
        cli_misuse(tool, "no command given");
    for (const struct tool_command *command = tool->commands; command->name; command++) {
        if (streq(command->name, word))
            return command;
        strings_add(&known, command->name);
    }
    fail(&error, "unknown command '%s'", word);
    suggest_nearest(&error, word, &known, "");
    cli_misuse(tool, "%s", error.text);
}

static bool takes(const struct tool_command *command, const char *name)
{
    AUTO_FREE char *word = xasprintf(" %s ", name);

    return strstr(command->options, word);
}

/* An option that no command lists is valid for all of them. */
static void check_option(const struct tool *tool, const struct tool_command *command,
                         const char *name)
{
    for (const struct tool_command *other = tool->commands; other->name; other++)
        if (takes(other, name) && !takes(command, name))
            cli_misuse(tool, "--%s does not go with %s", name, command->name);
}

int cli_dispatch(const struct tool *tool, char **argv, void *settings)
{
    struct command_line line = cli_scan(tool, argv);
    const struct tool_command *command = find_command(tool, line.operands[0]);
    char **operands = line.operands + 1;
    size_t count = 0;

    for (size_t i = 0; i < line.count; i++)
        check_option(tool, command, line.arguments[i].option->name);
    cli_apply(tool, &line, settings);
    free(line.arguments);
    while (operands[count])
        count++;
    if (count < command->fewest)
        cli_misuse(tool, "%s needs %s", command->name, command->operands);
    if (count > command->most)
        cli_misuse(tool, "unexpected operand '%s'", operands[command->most]);
    return command->run(operands);
}
