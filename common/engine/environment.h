/* The command's environment. */
#pragma once

#include "core/view/view.h"
#include "policy/policy.h"

#define USUAL_PATH "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"

/* The defaults, then the env files, then --env. */
struct strings environment_build(const struct policy *policy, const struct view *view,
                                 const char *user);

/* The env files and --env, merged: one NAME or NAME=VALUE for each name, and no patterns. */
struct strings environment_granted(const struct policy *policy);

/* The variables that an exec session adds to its sandbox's environment. */
struct strings environment_of_exec_session(const struct policy *policy, bool has_terminal);

/* Whether the sandbox's PATH is the visible part of the caller's, rather than set separately. */
bool environment_has_callers_path(const struct policy *policy);

/* The caller's PATH, or the usual one if it has none. */
const char *callers_path(void);
