/* The text of --help. */
#pragma once

#include "cli/tool.h"

/* Prints the help to stdout, in 80 columns. */
void print_help(const struct tool *tool);
