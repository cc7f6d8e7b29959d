/* AppArmor profiles and SELinux labels. */
#pragma once

#include "base/error.h"
#include "policy/policy.h"

/* Asks that the next program that this process or its children execute be confined as the
 * policy says. It needs the host's /sys, and a writable procfs at `proc`. */
int labels_request(const struct policy *policy, int proc, struct error *error);
