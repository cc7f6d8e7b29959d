/* Paths whose content the host runs or trusts. hazard.c deals with the files in .git. */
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

/* This host's places, as absolute paths: sbx's folders, autorun files of the home folder, and the
 * paths to which links and git settings at the top of `folder` redirect a known place. */
struct places places_find(const char *folder);

void places_free(struct places *places);
