/* Finding the command. */
#pragma once

#include "base/error.h"
#include "core/jail/launch.h"
#include "core/view/view.h"
#include "policy/policy.h"

/* An engine's `prepare`, for a command that is a native program. It finds the one that the
 * caller's shell would run: if that one is hidden, the error has status 127 and names the
 * grant, even if another of the same name shows. */
int command_prepare(const struct policy *policy, const struct view *view, struct launch *launch,
                    struct error *error);
