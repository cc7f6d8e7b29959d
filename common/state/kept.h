/* What outlasts a detached sandbox: the folder ID.kept, with its record, its logs (journal.h) and
 * `end`. The file `end` is empty until it gets the report. It exists from the start, so that a
 * waiter can still read it after the folder has been removed. */
#pragma once

#include "state/sandbox.h"

/* In the supervisor, once the record is live. Returns the folder, or -1 with errno. */
int kept_make(const struct record *record);

/* Writes the report. Call it before the record is removed. */
void kept_finish(int folder, const char *report);

/* These two return -1 with errno. */
int kept_open(const struct state *state, const char *id);
int kept_open_end(int folder);

/* Sets the verdict, the status and the time of the end. Returns the report, or NULL if the runner
 * was killed before it could write one. */
char *kept_read_end(int end, struct sandbox *sandbox);

void kept_remove(const struct state *state, const char *id);
