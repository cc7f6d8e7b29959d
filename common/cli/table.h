/* A tool's option groups, seen as one table. */
#pragma once

#include "cli/tool.h"

enum { STANDARD_HELP, STANDARD_VERSION };

/* The options that every tool has, indexed by STANDARD_*. */
extern const struct cli_option standard_options[];

/* Group number `index`, and NULL after the last, which holds the standard options. */
const struct option_group *tool_group(const struct tool *tool, size_t index);

/* Every listed option, reserved ones too, ending in NULL. The caller frees the array. */
const struct cli_option **tool_options(const struct tool *tool);

/* The same, and the unlisted ones after them. */
const struct cli_option **tool_all_options(const struct tool *tool);

/* "--name", or "-l" for an option that has only a letter. */
char *option_spelling(const struct cli_option *option);

/* The option's choices, with `separator` between them. */
char *option_choices(const struct cli_option *option, const char *separator);
