/* A folder that lasts for one run. It is locked while in use, so that a later run can recognise and
 * remove a folder that a crash has left. */
#pragma once

#include "base/error.h"

struct scratch_folder {
    char *path; /* without links; NULL if there is none */
    int parent, fd;
};

/* Makes a scratch folder in `path`, which must hold nothing but scratch folders. */
int scratch_folder_make_in(struct scratch_folder *scratch, const char *path, const char *id,
                           struct error *error);

/* Removes the unlocked scratch folders in `parent`. scratch_folder_make_in() does so too. */
void scratch_sweep(int parent);

/* Does nothing if no folder was made. */
void scratch_folder_remove(struct scratch_folder *scratch);
