#include "cli/help.h"

#include <stdio.h>

#include "cli/table.h"

enum { WIDTH = 80, TEXT_COLUMN = 26, GAP = 2 };

/* Fills lines that start at `margin`, with the cursor at `column` to begin with. */
static void print_wrapped(const char *text, int column, int margin)
{
    for (bool first = true; *text; first = false) {
        int length = (int)strcspn(text, " ");

        if (!first && column + 1 + length >= WIDTH) {
            putchar('\n');
            column = 0;
        }
        int padding = column < margin || column == 0 ? margin - column : 1;

        column += padding + length;
        printf("%*s%.*s", padding, "", length, text);
        text += length + (text[length] == ' ');
    }
    putchar('\n');
}

static char *option_label(const struct cli_option *option)
{
    char letter[] = {'-', option->letter, option->name ? ',' : '\0', '\0'};

    return xasprintf("  %-*s%s%s%s%s", option->name ? 3 : 0, option->letter ? letter : "",
                     option->name ? " --" : "", option->name ?: "", option->argument ? " " : "",
                     option->argument ?: "");
}

static void print_row(const char *label, const char *text)
{
    int column = (int)strlen(label);
    bool fits = column + GAP <= TEXT_COLUMN;

    printf("%s%s", label, fits ? "" : "\n");
    print_wrapped(text, fits ? column : 0, TEXT_COLUMN);
}

static void print_option(const struct cli_option *option)
{
    AUTO_FREE char *label = option_label(option);
    AUTO_FREE char *choices = option->choices ? option_choices(option, ", ") : NULL;
    AUTO_FREE char *text = choices ? xasprintf("%s (%s)", option->help, choices) : NULL;

    print_row(label, text ?: option->help);
}

static void print_group(const struct option_group *group)
{
    printf("\n%s:\n", group->title);
    for (const struct cli_option *option = group->options; option->name || option->letter; option++)
        print_option(option);
    if (group->note)
        print_wrapped(group->note, 0, GAP);
}

static void print_commands(const struct tool_command *command)
{
    puts("\nCommands:");
    for (; command->name; command++) {
        AUTO_FREE char *label =
            xasprintf("  %s%s%s", command->name, *command->operands ? " " : "", command->operands);

        print_row(label, command->help);
    }
}

void print_help(const struct tool *tool)
{
    AUTO(strings_free) struct strings forms = strings_split(tool->synopsis, '\n');
    const struct option_group *group;

    for (size_t i = 0; i < forms.count; i++)
        printf("%s %s %s\n", i == 0 ? "Usage:" : "   or:", tool->name, forms.items[i]);
    print_wrapped(tool->summary, 0, 0);
    if (tool->commands)
        print_commands(tool->commands);
    for (size_t i = 0; (group = tool_group(tool, i)); i++)
        print_group(group);
    printf("\nThe manual is in %s(1) and %s(7).\n\nExamples:\n", tool->name, PACKAGE_NAME);
    for (const struct example *example = tool->examples; example->command; example++)
        printf("  # %s\n  %s\n", example->purpose, example->command);
}
