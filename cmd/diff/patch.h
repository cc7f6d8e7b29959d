/* The chosen changes, as a patch for `git apply`. */
#pragma once

#include "cmd/diff/diffstat.h"
#include "cmd/diff/review.h"

/* Covers the changes that are shown (overview.h). With `stat` it fills that, and writes nothing.
 * Old contents come from the host's folder. Complains of each file that is no longer as the sandbox
 * found it, or cannot be shown, and goes on. Returns how many those were, or -1. */
ssize_t patch_write(const struct review *review, const struct patch_output *output,
                    struct diffstat *stat, struct error *error);
