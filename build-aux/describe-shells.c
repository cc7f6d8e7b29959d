/* The tables of the completion scripts. The code that reads them is in completions/. */
#include <stdio.h>

#include "base/text.h"
#include "cli/table.h"
#include "cli/types.h"
#include "describe.h"

/* What each shell is told to offer. */
static const struct source {
    const char *bash, *zsh, *fish;
} sources[] = {
    [COMPLETE_NOTHING] = {"nothing", "", "-f"},
    [COMPLETE_FILE] = {"file", "_files", "-F"},
    [COMPLETE_POLICY] = {"policy", "_sbx_policy", "-F -a '(__sbx_policies)'"},
    [COMPLETE_FOLDER] = {"folder", "_files -/", "-f -a '(__fish_complete_directories)'"},
    [COMPLETE_VARIABLE] = {"variable", "_parameters -g \"*export*\"", "-f -a '(set -nx)'"},
    [COMPLETE_SANDBOX] = {"sandbox", "_sbx_sandboxes", "-f -a '(__sbx_sandboxes)'"},
    [COMPLETE_COPY] = {"copy", "_sbx_copy", "-F -a '(__sbx_sandboxes):'"},
    [COMPLETE_EXEC_SESSION] = {"exec_session", "_sbx_exec_session",
                               "-f -a \"(__sbx_exec_session $specs)\""},
    [COMPLETE_COMMAND] = {"command", "_sbx_command", "-f -a \"(__sbx_command $specs)\""},
    [COMPLETE_SCRIPT] = {"script", "_files", "-F"},
};

/* Prints the line for one way to spell an option. */
typedef void spelling_printer(const struct cli_option *option, const char *spelling);

static const char *signal_name(size_t index)
{
    return sigabbrev_np((int)index + 1);
}

/* The fixed words that the argument may be, with spaces between them, or NULL. */
static char *words_of(const struct cli_option *option)
{
    if (option->complete == COMPLETE_SIGNAL)
        return option_choices(&(struct cli_option){.choices = signal_name}, " ");
    return option->choices ? option_choices(option, " ") : NULL;
}

static char *command_names(const struct tool *tool)
{
    char *names = xstrdup("");

    for (size_t i = 0; tool->commands && tool->commands[i].name; i++) {
        AUTO_FREE char *before = names;

        names = xasprintf("%s%s%s", before, i ? " " : "", tool->commands[i].name);
    }
    return names;
}

static void print_dash_forms(spelling_printer *print)
{
    static const struct cli_option flag = {.type = &flag_type, .help = "send this signal"};

    for (size_t i = 0; signal_name(i); i++) {
        AUTO_FREE char *spelling = xasprintf("-%s", signal_name(i));

        print(&flag, spelling);
    }
}

static void print_spellings(const struct tool *tool, spelling_printer *print)
{
    AUTO_FREE const struct cli_option **options = tool_options(tool);

    for (size_t i = 0; options[i]; i++) {
        const struct cli_option *option = options[i];
        AUTO_FREE char *spelling = option_spelling(option);

        if (option->letter && option->name)
            print(option, (char[]){'-', option->letter, '\0'});
        print(option, spelling);
        if (option->dash_form)
            print_dash_forms(print);
    }
}

static void print_bash(const struct cli_option *option, const char *spelling)
{
    AUTO_FREE char *words = words_of(option);

    if (words)
        printf("        [%s]='%s %s'\n", spelling, option->type->commas ? "list" : "choice", words);
    else
        printf("        [%s]=%s\n", spelling,
               option->argument ? sources[option->complete].bash : "flag");
}

void describe_bash(const struct tool *tool)
{
    AUTO_FREE char *commands = command_names(tool);

    if (*commands)
        printf("    commands='%s'\n", commands);
    printf("    operands='%s'\n    options=(\n", sources[tool->operands].bash);
    print_spellings(tool, print_bash);
    puts("    )");
}

/* A copy with a backslash before each of the `special` characters. */
static char *backslashed(const char *text, const char *special)
{
    char *copy = xcalloc(strlen(text) + 1, 2), *out = copy;

    for (; *text; text++) {
        if (strchr(special, *text))
            *out++ = '\\';
        *out++ = *text;
    }
    return copy;
}

static char *zsh_argument(const struct cli_option *option)
{
    AUTO_FREE char *words = words_of(option);
    AUTO_FREE char *label = backslashed(option->argument, ":");

    if (words && option->type->commas)
        return xasprintf(":%s:_sequence compadd - %s", label, words);
    if (words)
        return xasprintf(":%s:(%s)", label, words);
    return xasprintf(":%s:%s", label, sources[option->complete].zsh);
}

static void print_zsh(const struct cli_option *option, const char *spelling)
{
    AUTO_FREE char *help = backslashed(option->help, "[]\\");
    AUTO_FREE char *argument = option->argument ? zsh_argument(option) : NULL;
    const char *joiner = spelling[1] == '-' ? "=" : "+";
    AUTO_FREE char *spec = xasprintf("%s%s%s[%s]%s", option->type->repeatable ? "*" : "", spelling,
                                     argument ? joiner : "", help, argument ?: "");
    AUTO_FREE char *quoted = text_quote(spec);

    printf("    %s\n", quoted);
}

void describe_zsh(const struct tool *tool)
{
    const struct source *source = &sources[tool->operands];
    AUTO_FREE char *commands = command_names(tool);

    print_spellings(tool, print_zsh);
    if (*commands)
        printf("    '1:command:(%s)'\n", commands);
    if (tool->operands >= COMPLETE_COMMAND)
        printf("    '(-)*:: : %s'\n", source->zsh);
    else if (tool->operands != COMPLETE_NOTHING)
        printf("    '*:%s:%s'\n", source->bash, source->zsh);
}

/* In the form that fish's argparse takes. */
static void print_fish_spec(const struct cli_option *option, const char *spelling)
{
    printf(" %s%s", spelling + strspn(spelling, "-"), option->argument ? "=" : "");
}

static void print_fish(const struct cli_option *option, const char *spelling)
{
    AUTO_FREE char *help = backslashed(option->help, "'\\");
    AUTO_FREE char *words = words_of(option);
    const char *name = spelling + strspn(spelling, "-");
    const char *kind = spelling[1] == '-' ? "-l" : name[1] ? "-o" : "-s";

    printf("complete $option %s %s -d '%s'", kind, name, help);
    if (words && option->type->commas)
        printf(" -x -a '(__sbx_list %s)'", words);
    else if (words)
        printf(" -x -a '%s'", words);
    else if (option->argument)
        printf(" -r %s", sources[option->complete].fish);
    putchar('\n');
}

void describe_fish(const struct tool *tool)
{
    AUTO_FREE char *commands = command_names(tool);

    if (*commands)
        printf("complete -c %s -n 'not __fish_seen_subcommand_from %s' -f -a '%s'\n", tool->name,
               commands, commands);
    if (tool->operands >= COMPLETE_COMMAND) {
        fputs("set -l specs", stdout);
        print_spellings(tool, print_fish_spec);
        puts("\nset -a option -n \"not __sbx_wrapped_words $specs >/dev/null\"");
    }
    if (*commands)
        printf("complete -c %s -n '__fish_seen_subcommand_from %s' %s\n", tool->name, commands,
               sources[tool->operands].fish);
    else
        printf("complete -c %s %s\n", tool->name, sources[tool->operands].fish);
    print_spellings(tool, print_fish);
}
