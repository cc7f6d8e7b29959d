/* Finding the layers that the user asks for, in the store or in a running sandbox. Each function
 * fills an empty `stored`, and locks it if it is an entry of the store. */
#pragma once

#include "store/store.h"

/* The layers of the latest ended sandbox that ran in the current folder or had it under --cow. */
int layers_of_folder(struct stored *stored, struct error *error);

/* The layers of the running sandbox with this name or id, or else its latest kept layers. */
int layers_of_sandbox(struct stored *stored, const char *word, bool *is_running,
                      struct error *error);
