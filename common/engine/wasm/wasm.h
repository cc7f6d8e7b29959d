/* The wasm tier. Wasmtime runs in the jail, in a program of its own: wasm/ at the top of the tree.
 * It is executed afresh, so that its memory holds nothing of the caller's.
 *
 *   wasm.c      the engine's table, in the supervisor
 *   options.c   --invoke, --fuel, --inspect
 *   source.c    the module's file
 *   code.c      the cache of compiled code
 *   job.h       what passes between the two programs
 */
#pragma once

#include "engine/engine.h"
#include "engine/wasm/options.h"

/* Its policy must be the first member of a struct wasm_policy. */
extern const struct engine wasmtime_engine;
