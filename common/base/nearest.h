/* Suggesting a correction for a misspelt word. */
#pragma once

#include "base/error.h"
#include "base/strings.h"

/* If one of `known` is much like `word`, adds "did you mean 'PREFIXNAME'?" to the error.
 * Returns whether it did. */
bool suggest_nearest(struct error *error, const char *word, const struct strings *known,
                     const char *prefix);
