/* One more command in a sandbox that runs. */
#pragma once

#include "policy/policy.h"

/* Of the policy it takes the command, the variables, the folder, the limits on time and output,
 * and the report. `is_builtin`: the command is one of copy/builtin.h. Prints what there is to say,
 * and returns the exit status. */
int exec_in_sandbox(const char *word, struct policy *policy, bool is_builtin);
