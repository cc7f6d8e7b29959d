/* A tool's option table in the languages of man and of three shells. */
#pragma once

#include "cli/tool.h"

/* Each prints what takes the place of the line with @OPTIONS@ in a template. */
void describe_man(const struct tool *tool);
void describe_bash(const struct tool *tool);
void describe_zsh(const struct tool *tool);
void describe_fish(const struct tool *tool);
