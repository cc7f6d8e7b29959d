/* Waiting for a process of a container, as `run` and `exec` do without --detach. */
#pragma once

#include "cmd/oci/launch.h"

/* Blocks the signals that are to be passed on. It comes before the program starts. */
void foreground_prepare(void);

/* Gives the process's terminal the size of the caller's. */
void foreground_copy_size(struct winsize *size);

/* Passes on signals, and relays its terminal if it has one. Returns its status as a shell would. */
int foreground_wait(struct launched *launched);
