/* The interactive shell that starts when no command is given. */
#pragma once

#include "policy/policy.h"

/* Names the sandbox, for every command in it. The shell's prompt shows it. */
#define SANDBOX_VARIABLE "SBX_SANDBOX"

/* For a policy without a command: if the caller is at a terminal and the tier runs Linux programs,
 * sets `starts_shell` and `command`, and returns true. */
bool shell_choose(struct policy *policy);

/* Whether the command is a shell that prompts the caller, be it by `starts_shell` or by name. */
bool shell_is_interactive(const struct policy *policy);

/* What to execute for `starts_shell`: it finds the shell from inside the sandbox. It is static. */
char **shell_command(void);

/* Adds SANDBOX_VARIABLE to the command's environment, unless --env gives it a value. */
void environment_name_sandbox(struct strings *environment, const struct policy *policy,
                              const char *id);
