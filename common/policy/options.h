/* The options that all runners share. */
#pragma once

#include "cli/tool.h"
#include "policy/policy.h"

extern const struct option_group file_options, root_options, environment_options, limit_options,
    network_options, kernel_options, lifecycle_options, result_options, policy_options;

/* The options that sbx-oci, sbx-mcp and sbx-api pass to a runner. They are not for users. */
extern const struct option_group inner_options;

/* For the `groups` of a runner. */
#define RUNNER_GROUPS                                                                              \
    &file_options, &root_options, &environment_options, &limit_options, &network_options,          \
        &kernel_options, &lifecycle_options, &result_options, &policy_options
