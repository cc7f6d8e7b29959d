/* The chosen changes, as a patch for `git apply`. */
#pragma once

#include "changes/review.h"
#include "changes/section.h"

/* Git refuses a patch that reaches into .git. Takes such changes out of the choice, unless they
 * were named, and returns how many. */
size_t patch_spare_git(struct changeset *set);

/* Old contents come from the host's folder. Complains of each file that is no longer as the sandbox
 * found it, or cannot be shown, and goes on. Returns how many those were, or -1. */
ssize_t patch_write(const struct review *review, const struct patch_output *output,
                    struct error *error);
