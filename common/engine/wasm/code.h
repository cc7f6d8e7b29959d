/* A module's compiled code, and the cache's folder wasm/, which keeps it. */
#pragma once

#include "engine/wasm/options.h"
#include "state/entry.h"

struct code {
    struct cache_entry entry;
    bool cacheable; /* `entry` has its place */
    bool cached;    /* and is open */
    int source;     /* if not: memory files, for JOB_FD_SOURCE and JOB_FD_COMPILED; or 0 */
    int compiled;
};

/* Looks for the code that this engine makes of the policy's module, which `file` holds. */
int code_find(struct code *code, int file, const struct wasm_policy *options, const char *engine,
              struct error *error);

/* Puts in the cache what the engine has compiled, if it has and there is room. Only the first call
 * does anything. */
void code_keep(struct code *code);
