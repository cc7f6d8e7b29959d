/* The entries of --env and of env files: NAME=VALUE, a NAME whose value is the caller's, or a
 * pattern of such names, as for fnmatch(3). */
#pragma once

#include "base/strings.h"

bool variable_is_pattern(const char *entry);

/* Whether one of the entries is a pattern that matches the name of `variable`. */
bool variables_match(const struct strings *entries, const char *variable);

/* A copy in which each pattern has become the names of the caller's variables that match it. */
struct strings variables_expand(const struct strings *entries);
