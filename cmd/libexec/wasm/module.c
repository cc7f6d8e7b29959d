#include "engine.h"

/* Replaces Wasmtime's proc_exit, which accepts no status above 125. */
static wasm_trap_t *exit_module(void *context, wasmtime_caller_t *caller,
                                const wasmtime_val_t *arguments, size_t argument_count,
                                wasmtime_val_t *results, size_t result_count)
{
    (void)context;
    (void)argument_count;
    (void)results;
    (void)result_count;
    job.context = wasmtime_caller_context(caller);
    exit_returns(arguments[0].of.i32 & 0xff);
    job.context = wasmtime_store_context(job.store);
    return wasmtime_trap_new("exit", strlen("exit"));
}

static wasmtime_linker_t *linker(void)
{
    static const char *const snapshots[] = {WASI_PREVIEW_1, "wasi_unstable"};
    static wasmtime_linker_t *made;

    if (made)
        return made;
    made = wasmtime_linker_new(job.engine);
    check_setup(wasmtime_linker_define_wasi(made));
    wasmtime_linker_allow_shadowing(made, true);
    for (size_t i = 0; i < COUNT(snapshots); i++)
        check_setup(wasmtime_linker_define_func(
            made, snapshots[i], strlen(snapshots[i]), "proc_exit", strlen("proc_exit"),
            wasm_functype_new_1_0(wasm_valtype_new_i32()), exit_module, NULL, NULL));
    return made;
}

void module_prepare(void)
{
    linker();
}

bool module_can_import(const wasm_importtype_t *import)
{
    const wasm_name_t *from = wasm_importtype_module(import), *name = wasm_importtype_name(import);
    wasmtime_extern_t item;

    return wasmtime_linker_get(linker(), job.context, from->data, from->size, name->data,
                               name->size, &item);
}

static void check_imports(void)
{
    wasm_importtype_vec_t imports;
    const wasm_importtype_t *first = NULL;
    size_t unmet = 0;

    wasmtime_module_imports(job.module, &imports);
    for (size_t i = 0; i < imports.size; i++)
        if (!module_can_import(imports.data[i]) && unmet++ == 0)
            first = imports.data[i];
    if (!first)
        return;
    const wasm_name_t *from = wasm_importtype_module(first), *name = wasm_importtype_name(first);

    end_refusing(STATUS_CANNOT_EXECUTE, "it imports '%s' from '%s', which WASI does not provide%s",
                 printable(name->data, name->size), printable(from->data, from->size),
                 unmet > 1 ? "; --inspect lists the others" : "");
}

static const wasmtime_instance_pre_t *linked_module(void)
{
    static wasmtime_instance_pre_t *linked;

    if (!linked) {
        check_imports();
        check_instantiation(wasmtime_linker_instantiate_pre(linker(), job.module, &linked), NULL);
    }
    return linked;
}

static bool find_function(const wasmtime_instance_t *instance, const char *name,
                          wasmtime_func_t *function)
{
    wasmtime_extern_t item;

    if (!wasmtime_instance_export_get(job.context, instance, name, strlen(name), &item) ||
        item.kind != WASMTIME_EXTERN_FUNC)
        return false;
    *function = item.of.func;
    return true;
}

static void call(const wasmtime_func_t *function, const char *name, bool with_values)
{
    wasm_functype_t *type = wasmtime_func_type(job.context, function);
    const wasm_valtype_vec_t *parameters = wasm_functype_params(type);
    size_t count = wasm_functype_results(type)->size;
    AUTO_FREE wasmtime_val_t *arguments = xcalloc(parameters->size + 1, sizeof(*arguments));
    AUTO_FREE wasmtime_val_t *results = xcalloc(count + 1, sizeof(*results));
    wasm_trap_t *trap = NULL;

    if (with_values)
        check_argument_count(parameters->size);
    else if (parameters->size)
        end_refusing(STATUS_CANNOT_EXECUTE, "its '%s' takes arguments; use --invoke", name);
    for (size_t i = 0; i < parameters->size; i++)
        arguments[i] = core_value_parse(parameters->data[i], job.arguments[i]);
    wasmtime_error_t *failure = job.is_trial
                                    ? NULL
                                    : wasmtime_func_call(job.context, function, arguments,
                                                         parameters->size, results, count, &trap);

    check_call(failure, trap);
    for (size_t i = 0; with_values && i < count; i++)
        core_value_print(&results[i]);
    wasm_functype_delete(type);
}

void module_run(void)
{
    const char *name = job.invoke ?: "_start";
    wasmtime_func_t function, initialize;
    wasmtime_instance_t instance;
    wasm_trap_t *trap = NULL;
    wasmtime_error_t *failure =
        wasmtime_instance_pre_instantiate(linked_module(), job.context, &instance, &trap);

    check_instantiation(failure, trap);
    if (!find_function(&instance, name, &function))
        end_refusing(job.invoke ? STATUS_NOT_FOUND : STATUS_CANNOT_EXECUTE,
                     "it exports no function '%s'; --inspect lists those that --invoke can call",
                     name);
    /* In WASI a library (a reactor), unlike a command, is set up by calling _initialize. */
    if (!streq(name, "_initialize") && find_function(&instance, "_initialize", &initialize))
        call(&initialize, "_initialize", false);
    job.call = CALL_RUNNING;
    call(&function, name, job.invoke);
}
