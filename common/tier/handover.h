/* Passing a run on to the tool of its tier. */
#pragma once

#include "cli/parse.h"
#include "policy/file.h"
#include "tier/tier.h"

/* Executes that tool with the same options and operands, and returns only on failure. `files` has
 * an entry for each argument: for --policy, what was read. That tool looks for the project's file
 * itself. */
int hand_over(enum tier tier, const struct command_line *line, const struct policy_file *files,
              struct error *error);
