/* Waiting for a process of a container, as `run` and `exec` do without --detach. */
#pragma once

#include "cmd/oci/launch.h"

/* Blocks the signals that are to be forwarded. Call it before the program starts. */
void foreground_prepare(void);

/* Gives the process's terminal the size of the caller's. */
void foreground_copy_size(struct winsize *size);

/* Forwards signals, and relays the process's terminal, if any. Returns a shell-style status. */
int foreground_wait(struct launched *launched);
