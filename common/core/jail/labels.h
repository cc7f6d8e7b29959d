/* AppArmor profiles and SELinux labels. */
#pragma once

#include "base/error.h"
#include "policy/policy.h"

/* Asks that the next program that this process or its children execute be confined as the
 * policy says. It needs the host's /sys, and a writable procfs at `proc`. */
int labels_request(const struct policy *policy, int proc, struct error *error);

/* Its two halves. `setting` is how the user asked, for messages. */
int labels_request_apparmor(const char *setting, const char *profile, int proc,
                            struct error *error);
int labels_request_selinux(const char *setting, const char *label, int proc, struct error *error);
