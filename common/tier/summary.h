/* What --trust shows. */
#pragma once

#include "cli/tool.h"
#include "policy/inputs.h"
#include "policy/policy.h"

/* Adds a line for each option of a policy that one file has made, and for each link among its
 * paths. No value from an env file is shown. The lines are not escaped. */
void policy_summarize(const struct tool *tool, const struct policy *policy,
                      const struct policy_inputs *inputs, struct strings *lines);
