/* Writing the chosen changes to the host's folder. */
#pragma once

#include "changes/review.h"

/* Checks all of them first, as plan_make() does. Each path then goes from its old node to its new
 * one by a rename, so after a failure or a kill the same call finishes the work. */
int changes_apply(const struct review *review, bool force, struct error *error);
