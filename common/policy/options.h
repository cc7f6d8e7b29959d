/* The options that all runners share, and the way from a command line to a policy. */
#pragma once

#include "cli/tool.h"
#include "policy/policy.h"

extern const struct option_group file_options, root_options, environment_options, limit_options,
    network_options, kernel_options, life_options, result_options, policy_options;

/* For the `groups` of a runner. */
#define RUNNER_GROUPS                                                                              \
    &file_options, &root_options, &environment_options, &limit_options, &network_options,          \
        &kernel_options, &life_options, &result_options, &policy_options

/* Fills `policy` from the defaults, then the policy files, then the other options. Exits
 * after --print-policy, and where cli_parse() does. A runner with groups of its own makes
 * the policy the first member of the settings that those groups fill. */
void policy_parse(const struct tool *tool, char **argv, struct policy *policy);
