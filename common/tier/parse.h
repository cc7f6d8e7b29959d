/* From a command line to a tier and its policy. */
#pragma once

#include "cli/parse.h"
#include "tier/tier.h"

/* For a runner. Fills `settings` from the defaults, then the project's file, the files of --policy
 * and the other options. Exits after --print-policy, after --trust with nothing to run, and where
 * cli_parse() does.
 *
 * `own` is the runner's tier, which overrides that of a policy file. With TIER_PROCESS any tier may
 * be chosen, and the program for another tier is executed in place of this one. */
void runner_parse(const struct tool *tool, char **argv, enum tier own, union any_policy *settings);

/* For a tool that only inspects a policy: the same for any tier, from a line that cli_scan() has
 * split. The tool's own options go to the struct that `settings` is the first member of. The
 * project's file counts only if `with_project`. */
void policy_gather(const struct tool *tool, const struct command_line *line, bool with_project,
                   union any_policy *settings);

/* The same for a server, whose clients may choose a stronger tier: sbx-vm's options are taken
 * whichever tier is named. No project's file is read. */
void policy_gather_max_policy(const struct tool *tool, const struct command_line *line,
                              union any_policy *settings);
