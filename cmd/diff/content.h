/* The new content of a change, in sbx-diff. It lies in the layers, or in the spool: a nameless file
 * that holds an archive's contents once they have been verified. So an archive may be a pipe, and
 * cannot change between being checked and being used. */
#pragma once

#include "cmd/diff/review.h"

/* $TMPDIR, or /var/tmp. */
const char *temporary_folder(void);

int spool_open(struct error *error);

/* These are for a change whose new node is a file. They return -1 or NULL with errno, which is
 * ESTALE if the layer's file is no longer the one that was listed. */

/* Fills a new file, and leaves the same holes in it. */
int content_copy(const struct review *review, const struct change *change, int to);

/* All of it, and a NUL. */
char *content_load(const struct review *review, const struct change *change);

/* Gives the new node its hash, unless it has one. */
int content_hash(const struct review *review, struct change *change);

/* Fills the error for such a failure, and returns -1. */
int content_failed(const struct change *change, struct error *error);
