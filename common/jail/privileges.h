/* The one place where privileges are given up. */
#pragma once

#include "jail/jail.h"

/* Each is a mask. The functions for them return -1 with errno. */
struct capabilities {
    uint64_t bounding, permitted, effective, inheritable, ambient;
};

/* The calling thread's permitted set. */
uint64_t capabilities_held(void);
int capabilities_set(uint64_t permitted, uint64_t effective, uint64_t inheritable);

/* Leaves it just these. It needs CAP_SETPCAP, and an empty ambient set. */
int capabilities_limit(const struct capabilities *kept);

/* For a process that has the sandbox's ids and sees its view: leaves it only the identity's
 * capabilities, for good, not dumpable, and behind Landlock and the plan's filter. Returns a
 * descriptor that must stay open, or 0. */
int privileges_drop(const struct jail_plan *plan, struct error *error);
