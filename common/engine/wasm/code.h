/* A module's compiled code, and the cache's folder wasm/, which keeps it. */
#pragma once

#include "engine/wasm/options.h"
#include "state/entry.h"

struct code {
    struct cache_entry entry;
    bool cacheable; /* `entry` has a path in a usable cache */
    bool cached;    /* `entry` exists, and is open */
    int source;     /* otherwise: memfds for JOB_FD_SOURCE and JOB_FD_COMPILED; or 0 */
    int compiled;
};

/* Looks in the cache for this engine's compiled code of the module, which is open as `file`. */
int code_find(struct code *code, int file, const struct wasm_policy *options, const char *engine,
              struct error *error);

/* Caches the code that the engine has compiled, if any. Only the first call does anything. */
void code_keep(struct code *code);
