/* The sandbox's /proc. */
#pragma once

#include "core/jail/identity.h"

/* A detached procfs of the caller's PID namespace. */
int proc_open(struct error *error);

/* Once the procfs is mounted: covers the files that describe the host, and makes sys read-only. */
int proc_mask(int proc, const struct identity *identity);
