/* A folder that lasts for one run. It is locked, so that a later run can tell one
 * that a crash has left, and remove it. */
#pragma once

#include "base/error.h"

struct scratch_folder {
    char *path; /* without links; NULL if there is none */
    int parent, fd;
};

/* Makes one in the folder `path`, which holds nothing else. */
int scratch_folder_make_in(struct scratch_folder *scratch, const char *path, const char *id,
                           struct error *error);

/* Removes those in `parent` that nobody holds. Making one does that too. */
void scratch_sweep(int parent);

/* Does nothing if there is none. */
void scratch_folder_remove(struct scratch_folder *scratch);
