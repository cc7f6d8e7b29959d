/* The two halves of cli_parse(), for a caller that has work to do between them. */
#pragma once

#include "cli/tool.h"

struct command_line {
    struct argument *arguments; /* in the order given */
    size_t count;
    char **operands; /* a part of argv, ending in NULL */
};

/* Splits `argv`, which it may reorder. Exits after --help, --version and misuse. */
struct command_line cli_scan(const struct tool *tool, char **argv);

/* Stores the arguments in `settings`. Exits if one is wrong. */
void cli_apply(const struct tool *tool, const struct command_line *line, void *settings);

/* Stores one argument. */
int argument_apply(const struct argument *argument, void *settings, struct error *error);
