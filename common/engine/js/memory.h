/* --memory. V8 caps its heap, but buffers, WebAssembly and workers lie outside that. A cgroup
 * covers them all; where there is none, the jail's init samples Deno's size and ends it.
 *
 * RLIMIT_DATA would not do: it counts the 512 MiB that V8 reserves for each isolate's code. */
#pragma once

#include "engine/engine.h"

/* Takes the limit over from the outer jail's policy, and adds the heap's cap to Deno's line. */
int memory_plan(struct strings *line, struct launch *launch, struct outer_jail *outer_jail,
                struct error *error);

/* Whether Deno, which `signal` ended, ran out of heap or was ended for its size. */
bool memory_ran_out(int signal);

/* What enforced the limit: "cgroup", "sampling", or NULL if nothing had to. */
const char *memory_guard(void);
