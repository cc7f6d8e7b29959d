/* A policy as Deno's permissions. The permissions to run programs, load native code and ask about
 * the system are never given. */
#pragma once

#include "base/error.h"
#include "core/view/view.h"
#include "policy/policy.h"

/* Adds the options to Deno's command line. `view` and `script` come from files_plan(). */
int permissions_add(struct strings *line, const struct policy *policy, const struct view *view,
                    const char *script, struct error *error);
