/* Comparing the upper folders of overlays with their lower ones. */
#pragma once

#include "changes/change.h"

/* Fills an empty set, without hashes. What is too deep, too long or unreadable becomes one of its
 * omissions, so that no part of a hostile tree costs the rest. */
void changes_scan(struct changeset *set, const struct collection *collection);
