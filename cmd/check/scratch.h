/* The private folder for reports, decoys, the probe programs and the engines' caches. */
#pragma once

#include <sys/types.h>

#include "base/error.h"

struct scratch {
    char *path; /* absolute, without links */
    pid_t cleaner;
    int parent_pipe;
};

/* Makes the folder under $TMPDIR or /tmp. It is removed even if the tool is killed. */
int scratch_open(struct scratch *scratch, struct error *error);

/* Removes the folder. Every child must have ended. */
void scratch_close(struct scratch *scratch);

/* Makes a file in the folder, and any missing parent folders. */
int scratch_write(const struct scratch *scratch, const char *name, const char *text,
                  struct error *error);
