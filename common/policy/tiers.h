/* The tiers, from which the enum and every table of them are made. A row has:
 *
 *   its constant; the word for it in --tier and in reports; the tool that runs it; the options that
 *   it alone has, or NULL; whether it runs Linux programs; what sbx-check calls its engine; and a
 *   function that finds the engine's program, or NULL. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#define TIERS(ROW)                                                                                 \
    ROW(TIER_PROCESS, "process", "sbx-run", NULL, true, "Linux", NULL)                             \
    ROW(TIER_GVISOR, "gvisor", "sbx-run", NULL, true, "runsc", runsc_find)                         \
    ROW(TIER_VM, "vm", "sbx-vm", &vm_options, true, "QEMU", find_qemu)                             \
    ROW(TIER_WASM, "wasm", "sbx-wasm", &wasm_options, false, "Wasmtime", find_wasmtime)            \
    ROW(TIER_JS, "js", "sbx-js", NULL, false, "Deno", deno_find)

#define TIER_CONSTANT(constant, ...) constant,
enum tier { TIERS(TIER_CONSTANT) TIER_COUNT };

/* NULL from TIER_COUNT on. */
const char *tier_name(size_t tier);

bool tier_is_native(enum tier tier);
