/* Changes that would make the host run something without being asked. */
#pragma once

#include "cmd/diff/review.h"

enum hazard {
    HAZARD_NONE,
    HAZARD_GIT,
    HAZARD_TOOL,
    HAZARD_LOGIN,
    HAZARD_SBX,
    HAZARD_SOURCE, /* no danger in itself: its deletion would lose what is held back */
    HAZARD_COUNT,
};

/* Such as "git hooks and settings". */
const char *hazard_name(enum hazard hazard);

/* For each change, why it must be named to be applied; HAZARD_NONE if it is, or is not chosen. */
enum hazard *hazards_find(const struct review *review);

/* Takes those that were not named out of the choice, with all that depends on them, and with
 * the removal of any file that may have been moved to one.
 * Returns an array that says, for each change, why it was held back. */
enum hazard *hazards_hold_back(struct review *review);
