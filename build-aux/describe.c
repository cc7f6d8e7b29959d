/* Fills in a man page or a completion script at build time:
 *
 *     describe-TOOL man|bash|zsh|fish < TEMPLATE
 *
 * It is linked with the tool's own file from cmd/, so it sees the very table that the tool parses.
 * A line that holds @OPTIONS@ is replaced by the options, and @TOOL@ and @VERSION@ are replaced
 * wherever they stand. */
#include "describe.h"

#include <stdio.h>
#include <stdlib.h>

#include "cli/message.h"

static const struct format {
    const char *name;
    void (*describe)(const struct tool *tool);
} formats[] = {
    {"man", describe_man},
    {"bash", describe_bash},
    {"zsh", describe_zsh},
    {"fish", describe_fish},
};

static void print_line(const char *line)
{
    while (*line) {
        const char *rest;

        if ((rest = after_prefix(line, "@TOOL@")))
            fputs(this_tool.name, stdout);
        else if ((rest = after_prefix(line, "@VERSION@")))
            fputs(PACKAGE_VERSION, stdout);
        else
            putchar(*line);
        line = rest ?: line + 1;
    }
}

static int fill(const struct format *format)
{
    AUTO_FREE char *line = NULL;
    bool described = false;
    size_t room = 0;

    while (getline(&line, &room, stdin) > 0)
        if (strstr(line, "@OPTIONS@")) {
            format->describe(&this_tool);
            described = true;
        } else {
            print_line(line);
        }
    if (!described)
        say("the template has no line with @OPTIONS@");
    return described ? EXIT_SUCCESS : EXIT_FAILURE;
}

int main(int argc, char **argv)
{
    for (size_t i = 0; argc == 2 && i < COUNT(formats); i++)
        if (streq(argv[1], formats[i].name))
            cli_exit(&this_tool, fill(&formats[i]));
    say("expected man, bash, zsh or fish");
    return EXIT_FAILURE;
}
