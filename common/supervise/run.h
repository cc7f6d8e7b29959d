/* One sandbox from start to report. */
#pragma once

#include "engine/engine.h"
#include "policy/policy.h"

/* Runs the policy's command on `engine`, prints the final messages, and returns the
 * runner's exit status. */
int run_sandbox(struct policy *policy, const struct engine *engine);
