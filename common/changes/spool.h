/* The spool: a nameless file that holds the new contents, once they have been verified. So an
 * archive may be a pipe, and cannot change between being checked and being used. */
#pragma once

#include "changes/change.h"

/* $TMPDIR, or /tmp. */
const char *temporary_folder(void);

int spool_open(struct error *error);

/* These take the new content of a file, and return -1 or NULL with errno. */
int spool_copy(int spool, const struct change *change, int to);
char *spool_load(int spool, const struct change *change);
