/* The sandbox's /proc. */
#pragma once

#include "core/jail/identity.h"

/* A detached procfs of the caller's PID namespace. */
int proc_open(struct error *error);

/* Once it is mounted: covers what tells of the host, and closes /proc/sys to writing. */
int proc_mask(int proc, const struct identity *identity);
