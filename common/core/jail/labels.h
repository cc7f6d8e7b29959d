/* AppArmor profiles and SELinux labels. */
#pragma once

#include "base/error.h"

/* These request the profile or label for the next program that this process or its children
 * execute. They need the host's /sys, and a writable procfs at `proc`. `setting` is the name of the
 * user's option, for messages. */
int labels_request_apparmor(const char *setting, const char *profile, int proc,
                            struct error *error);
int labels_request_selinux(const char *setting, const char *label, int proc, struct error *error);
