/* What a sandbox uses, read from /proc. */
#pragma once

#include <stdint.h>

#include "base/clock.h"

/* The CPU time of every process in the procfs open at `proc`, and of the children
 * that they have waited for. */
usec_t proc_cpu_time(int proc);
