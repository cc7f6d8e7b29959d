/* Running an exec session: an additional command in a running sandbox. */
#pragma once

#include "policy/policy.h"

/* Uses only the policy's command, variables, folder, limits on time and output, and report.
 * `is_builtin` means that the command is one of copy/builtin.h. Prints the final messages, and
 * returns the exit status. */
int exec_in_sandbox(const char *word, struct policy *policy, bool is_builtin);
