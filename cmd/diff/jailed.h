/* Running a program of the host's on hostile bytes: by way of sbx-run, like any untrusted code. */
#pragma once

#include "base/error.h"
#include "base/strings.h"

/* The command line that runs `program` from PATH in `folder`. It sees only the system folders, that
 * folder and `also`, which may be NULL, all read-only. The caller adds the arguments. */
int jailed_command(struct strings *words, const char *program, const char *folder, const char *also,
                   struct error *error);
