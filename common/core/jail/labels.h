/* AppArmor profiles and SELinux labels. */
#pragma once

#include "base/error.h"

/* These ask that the next program which this process or its children execute be so confined. They
 * need the host's /sys, and a writable procfs at `proc`. `setting` is how the user asked, for
 * messages. */
int labels_request_apparmor(const char *setting, const char *profile, int proc,
                            struct error *error);
int labels_request_selinux(const char *setting, const char *label, int proc, struct error *error);
