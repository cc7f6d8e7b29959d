/* The chosen changes, as a patch for `git apply`. */
#pragma once

#include "cmd/diff/diffstat.h"
#include "cmd/diff/review.h"

/* Writes the changes that are shown (overview.h), or with `stat` only fills that. Old contents come
 * from the host's folder. Reports each file that has changed on the host or cannot be shown, and
 * goes on. Returns the number of such files, or -1. */
ssize_t patch_write(const struct review *review, const struct patch_output *output,
                    struct diffstat *stat, struct error *error);
