/* All the processes that descend from one exec session, orphans included. A guest's init
 * uses this too. */
#pragma once

/* Starts to track the caller's descendants. Call it before the first fork. */
void descendants_track(void);

/* Sends the signal to all descendants, but not to the caller. */
void descendants_signal(int signal);

/* Kills all descendants, and reaps those that it can. */
void descendants_end(void);
