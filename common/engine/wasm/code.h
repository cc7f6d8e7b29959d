/* A module's compiled code, and the cache's folder wasm/, which keeps it. */
#pragma once

#include "state/entry.h"

struct code {
    struct cache_entry entry;
    bool cacheable; /* `entry` has its place */
    bool cached;    /* and is open */
    int source;     /* if not: memory files, for JOB_FD_SOURCE and JOB_FD_COMPILED; or 0 */
    int compiled;
};

/* Looks for the code that this engine makes of the module at `path`. */
int code_find(struct code *code, const char *path, const char *engine, bool counts_fuel,
              struct error *error);

/* After the run: puts in the cache what the engine has compiled, if it has and there is room. */
void code_keep(struct code *code);
