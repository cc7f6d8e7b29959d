/* The argument of --policy: a file, or the name of one of the user's own policies. */
#pragma once

#include "policy/file.h"

/* As policy_read(), for either. Adds a line to `notes` if the argument could mean both. */
int policy_read_named(struct policy_file *file, const char *argument, enum tier *tier,
                      struct strings *notes, struct error *error);
