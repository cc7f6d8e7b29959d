/* Sets of capabilities. */
#pragma once

#include <stdint.h>

/* Each field is a mask. The functions that set capabilities return -1 with errno. */
struct capabilities {
    uint64_t bounding, permitted, effective, inheritable, ambient;
};

/* The calling thread's permitted set. */
uint64_t capabilities_held(void);
int capabilities_set(uint64_t permitted, uint64_t effective, uint64_t inheritable);

/* Limits the calling thread to `kept`. Needs CAP_SETPCAP, and an empty ambient set. */
int capabilities_limit(const struct capabilities *kept);
