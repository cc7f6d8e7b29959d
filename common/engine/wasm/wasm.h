/* The wasm tier. Wasmtime runs in the jail, in a program of its own: cmd/libexec/wasm/.
 * It is executed afresh, so that its memory holds nothing of the caller's.
 *
 *   wasm.c      the engine's table, in the supervisor
 *   options.c   --invoke, --fuel, --inspect, --serve
 *   source.c    the module's file
 *   code.c      the cache of compiled code
 *   serve.c     --serve: the port, and the program that speaks HTTP
 *   job.h       what passes between the runner and the engine
 *   exchange.h  what passes between the programs of --serve */
#pragma once

#include "engine/engine.h"
#include "engine/wasm/options.h"

/* Its policy must be the first member of a struct wasm_policy. */
extern const struct engine wasmtime_engine;
