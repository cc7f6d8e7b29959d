/* Files and folders whose content a host runs or trusts. What lies in .git is left to hazard.c. */
#pragma once

#include "cmd/diff/hazard.h"
#include "sensitive/table.h"

struct protected_place {
    const char *path;
    enum hazard hazard;
};

/* HAZARD_NONE for a row that is no autorun file. */
enum hazard hazard_of(const struct sensitive *row);

struct places {
    struct protected_place *items;
    size_t count;
};

/* Those of this host, as absolute paths: sbx's folders, and where the links and the git settings at
 * the top of `folder` have moved a known place. */
struct places places_find(const char *folder);

void places_free(struct places *places);
