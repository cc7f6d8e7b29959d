/* sbx-wasm's engine: Wasmtime, in the jail. engine/wasm/job.h says how it is called.
 *
 *   main.c        the job, the store and its WASI context
 *   load.c        compiled code: from the cache, or from the source
 *   tables.c      how many tables a binary defines
 *   budget.c      --memory
 *   module.c      running a core module
 *   component.c   running a component
 *   values.c      arguments and results of --invoke
 *   inspect.c     --inspect
 *   end.c         the ways to end
 *
 * The process ends with the module, so nothing of Wasmtime's is freed. */
#pragma once

#include <wasmtime.h>

#include "base/strings.h"
#include "engine/wasm/job.h"

#define WASI_PREVIEW_1 "wasi_snapshot_preview1"

struct job {
    const char *name; /* of the module's file */
    char **arguments; /* those after it */
    size_t argument_count;
    const char *invoke;
    bool inspect, network, progress;
    bool keeps_code; /* there is a JOB_FD_COMPILED */
    uint64_t fuel, memory;

    wasm_engine_t *engine;
    wasmtime_store_t *store;
    wasmtime_context_t *context;

    /* One of the two. */
    wasmtime_module_t *module;
    wasmtime_component_t *component;
    uint32_t tables;
};

extern struct job job;

/* load.c */
void load_source(void);
void load_compiled(void);

/* tables.c: `binary` has been validated. */
uint32_t count_tables(const uint8_t *binary, size_t length);

/* budget.c */
void budget_configure(wasm_config_t *config);
void budget_start(void);
bool budget_was_exceeded(void);

/* module.c, component.c */
_Noreturn void module_run(void);
_Noreturn void component_run(void);

/* Whether WASI preview 1 has that import. */
bool module_can_import(const wasm_importtype_t *import);

/* values.c: a value that does not parse ends the job. */
wasmtime_val_t core_value_parse(const wasm_valtype_t *type, const char *text);
void core_value_print(const wasmtime_val_t *value);
const char *core_type_name(const wasm_valtype_t *type);
wasmtime_component_val_t component_value_parse(const wasmtime_component_valtype_t *type,
                                               const char *text);
void component_value_print(const wasmtime_component_val_t *value);
void check_argument_count(size_t wanted);

/* inspect.c */
_Noreturn void inspect(void);

/* end.c */
_Noreturn void end_with_status(int status);
_Noreturn void end_with(enum job_end end, const struct error *error);

/* "cannot run 'NAME': " and the text, with that status. */
_Noreturn void end_refusing(int status, const char *format, ...) PRINTF(2, 3);

/* If Wasmtime has failed, these end the job: with 125; or as the failure of instantiating or of
 * calling the module demands. `trap` may be NULL. */
void check_setup(wasmtime_error_t *failure);
void check_instantiation(wasmtime_error_t *failure, wasm_trap_t *trap);
void check_call(wasmtime_error_t *failure, wasm_trap_t *trap);

/* Wasmtime's message, on one line. */
char *failure_text(const wasmtime_error_t *failure);

/* A name from the module, fit for a terminal. */
char *printable(const char *name, size_t length);
