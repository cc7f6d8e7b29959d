/* Finding the command. */
#pragma once

#include "base/error.h"
#include "core/jail/launch.h"
#include "core/view/view.h"
#include "policy/policy.h"

/* An engine's `prepare`, for a command that is a native program. Finds the program that the
 * caller's shell would run. If the sandbox cannot see that program, the error has status 127 and
 * names the grant to add, even if another program of the same name is visible. */
int command_prepare(const struct policy *policy, const struct view *view, struct launch *launch,
                    struct error *error);
