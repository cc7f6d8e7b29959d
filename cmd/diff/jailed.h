/* Running a host program on untrusted input, in a sandbox of sbx-run. */
#pragma once

#include "base/error.h"
#include "base/strings.h"

/* The command line that runs `program` from PATH in `folder`. It sees only the system folders, that
 * folder and `also`, which may be NULL, all read-only. The caller adds the arguments. */
int jailed_command(struct strings *words, const char *program, const char *folder, const char *also,
                   struct error *error);
