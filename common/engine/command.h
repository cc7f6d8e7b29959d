/* Finding the command. */
#pragma once

#include "base/error.h"
#include "policy/policy.h"
#include "view/view.h"

/* The path inside at which to execute the policy's command. It is the program that the
 * caller's shell would run: if that one is hidden, the error has status 127 and names the
 * grant, even if another of the same name shows. */
char *command_find(const struct policy *policy, const struct view *view,
                   const struct strings *environment, struct error *error);
