/* Hazards: changes that would make the host run something automatically. */
#pragma once

#include "cmd/diff/review.h"

enum hazard {
    HAZARD_NONE,
    HAZARD_GIT,
    HAZARD_TOOL,
    HAZARD_LOGIN,
    HAZARD_SBX,
    HAZARD_SOURCE, /* a removal that would lose a file whose new copy is held back */
    HAZARD_COUNT,
};

/* Such as "git hooks and settings". */
const char *hazard_name(enum hazard hazard);

/* For each change, its hazard; HAZARD_NONE if an operand names it, or if it is not chosen. */
enum hazard *hazards_find(const struct review *review);

/* Deselects the hazards that no operand names, the changes that depend on them, and the removal of
 * any file that may have been moved to a hazard's path. Returns an array that says, for each
 * change, why it was held back. */
enum hazard *hazards_hold_back(struct review *review);
