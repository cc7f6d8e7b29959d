/* The body of a man page's OPTIONS section. */
#include <ctype.h>
#include <stdio.h>

#include "cli/table.h"
#include "describe.h"

/* `literal` text is for typing, so its hyphens must not be set as dashes. */
static void print_character(int c, bool literal)
{
    if (c == '\\')
        fputs("\\e", stdout);
    else if (c == '-' && literal)
        fputs("\\-", stdout);
    else
        putchar(c);
}

static void print_literal(char font, const char *text)
{
    printf("\\f%c", font);
    for (; *text; text++)
        print_character(*text, true);
    fputs("\\fR", stdout);
}

/* One sentence a line, as roff wants them, with `backquoted` words bold and unbroken. */
static void print_prose(const char *text)
{
    enum { LINE = 50 };
    bool bold = false;
    size_t column = 0;

    for (const char *c = text; *c; c++) {
        bool ends_sentence = c > text && c[-1] == '.';

        if (column++ == 0 && (*c == '.' || *c == '\''))
            fputs("\\&", stdout);
        if (*c == '`') {
            bold = !bold;
            fputs(bold ? "\\%\\fB" : "\\fR", stdout);
        } else if (*c == ' ' && !bold && (ends_sentence || column > LINE)) {
            putchar('\n');
            column = 0;
        } else {
            print_character(c == text ? toupper((unsigned char)*c) : *c, bold);
        }
    }
    putchar('\n');
}

static void print_tag(const struct cli_option *option)
{
    AUTO_FREE char *spelling = option_spelling(option);

    puts(".TP");
    if (option->letter && option->name)
        printf("\\fB\\-%c\\fR, ", option->letter);
    print_literal('B', spelling);
    if (option->argument) {
        putchar(' ');
        print_literal('I', option->argument);
    }
    if (option->argument && option->dash_form) {
        fputs(", \\fB\\-", stdout);
        print_literal('I', option->argument);
    }
    putchar('\n');
}

static void print_option(const struct cli_option *option)
{
    AUTO_FREE char *choices = option->choices ? option_choices(option, "`, `") : NULL;
    AUTO_FREE char *summary =
        choices ? xasprintf("%s (`%s`).", option->help, choices) : xasprintf("%s.", option->help);

    print_tag(option);
    print_prose(summary);
    if (option->details)
        print_prose(option->details);
    if (option->type->repeatable)
        puts("May be repeated.");
}

void describe_man(const struct tool *tool)
{
    const struct option_group *group;

    for (size_t i = 0; (group = tool_group(tool, i)); i++) {
        printf(".SS %s\n", group->title);
        if (group->note)
            print_prose(group->note);
        for (const struct cli_option *option = group->options; option->name || option->letter;
             option++)
            print_option(option);
    }
}
