/* The command's environment. */
#pragma once

#include "core/view/view.h"
#include "policy/policy.h"

#define USUAL_PATH "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"

/* The defaults, then the env files, then --env. */
struct strings environment_build(const struct policy *policy, const struct view *view,
                                 const char *user);

/* What the env files and --env come to: one NAME or NAME=VALUE for each name, and no pattern. */
struct strings environment_granted(const struct policy *policy);

/* What an exec session adds to that of its sandbox. */
struct strings environment_of_exec_session(const struct policy *policy, bool has_terminal);

/* Whether PATH is the sandbox's share of the caller's, rather than one of its own. */
bool environment_has_callers_path(const struct policy *policy);

/* The caller's PATH, or the usual one if it has none. */
const char *callers_path(void);
