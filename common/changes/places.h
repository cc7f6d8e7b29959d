/* Files and folders whose content a host runs or trusts. What lies in .git is left to hazard.c. */
#pragma once

#include "changes/hazard.h"

struct place {
    const char *path;
    enum hazard hazard;
};

/* Those that count in any folder. Each path starts with a dot. Ends with {0}. */
extern const struct place known_places[];

struct places {
    struct place *items;
    size_t count;
};

/* Those of this host, as absolute paths: sbx's folders, and where the links and the git settings at
 * the top of `folder` have moved a known place. */
struct places places_find(const char *folder);

void places_free(struct places *places);
