/* Finding the layers that a user means, in the store or in a running sandbox. Each fills an empty
 * `stored`, and locks it if it is an entry of the store. */
#pragma once

#include "store/store.h"

/* The latest of the sandboxes that have ended, and were run in the current folder or had it under
 * --cow. */
int layers_of_folder(struct stored *stored, struct error *error);

/* Those of the running sandbox that has this name or id, or else the latest that are kept. */
int layers_of_sandbox(struct stored *stored, const char *word, bool *is_running,
                      struct error *error);
