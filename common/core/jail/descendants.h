/* All the processes that descend from one exec session, orphans included. A guest's init
 * uses this too. */
#pragma once

#include <stddef.h>

/* Starts to track the caller's descendants. Call it before the first fork. */
void descendants_track(void);

/* Sends the signal to all descendants, but not to the caller. Returns how many were alive. */
size_t descendants_signal(int signal);

/* Kills all descendants, and reaps those that it can. */
void descendants_end(void);
