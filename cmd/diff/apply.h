/* Writing the chosen changes to the host's folder. */
#pragma once

#include "cmd/diff/review.h"

/* Checks all the changes with plan_make(). Then writes and syncs every new file under a temporary
 * name, and only then renames them into place. A failure leaves the folder as it was. After a kill
 * each path has its old file or its new one, and the same call finishes the work. */
int changes_apply(const struct review *review, bool force, struct error *error);
