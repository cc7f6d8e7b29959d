/* Reading the new content of a change. It is in the layers, or in the spool: an unlinked temporary
 * file that holds an archive's verified contents. So an archive may be a pipe, and cannot change
 * between being checked and being used. */
#pragma once

#include "cmd/diff/review.h"

/* $TMPDIR, or /var/tmp. */
const char *temporary_folder(void);

int spool_open(struct error *error);

/* These are for a change whose `after` is a regular file. They return -1 or NULL with errno, which
 * is ESTALE if the layer's file is no longer the one that was listed. */

/* Copies the content to the new file `to`, keeping its holes. */
int content_copy(const struct review *review, const struct change *change, int to);

/* Returns the whole content, followed by a NUL. */
char *content_load(const struct review *review, const struct change *change);

/* Computes the hash in `change->after`, unless it is there already. */
int content_hash(const struct review *review, struct change *change);

/* Fills the error after one of these has failed, and returns -1. */
int content_failed(const struct change *change, struct error *error);
