#include "engine.h"

/* Wasmtime takes this to mean any 0.2 release. */
#define RUN_INTERFACE "wasi:cli/run@0.2.0"

static wasmtime_component_linker_t *linker;

static bool find_function(const wasmtime_component_instance_t *instance, const char *path,
                          wasmtime_component_func_t *function)
{
    AUTO(strings_free) struct strings names = strings_split(path, '#');
    wasmtime_component_export_index_t *index = NULL;

    for (size_t i = 0; i < names.count; i++) {
        wasmtime_component_export_index_t *outer = index;

        index = wasmtime_component_instance_get_export_index(
            instance, job.context, outer, names.items[i], strlen(names.items[i]));
        if (outer)
            wasmtime_component_export_index_delete(outer);
        if (!index)
            return false;
    }
    bool found =
        index && wasmtime_component_instance_get_func(instance, job.context, index, function);

    if (index)
        wasmtime_component_export_index_delete(index);
    return found;
}

static void run_command(const wasmtime_component_instance_t *instance)
{
    wasmtime_component_val_t result = {0};
    wasmtime_component_func_t run;

    if (!find_function(instance, RUN_INTERFACE "#run", &run))
        end_refusing(STATUS_CANNOT_EXECUTE, "it does not export wasi:cli/run 0.2; --inspect lists "
                                            "the functions that --invoke can call");
    if (job.is_trial)
        return;
    job.call = CALL_RUNNING;
    check_call(wasmtime_component_func_call(&run, job.context, NULL, 0, &result, 1), NULL);
    if (job.call != CALL_EXITED &&
        (result.kind != WASMTIME_COMPONENT_RESULT || !result.of.result.is_ok))
        end_with_status(1);
    wasmtime_component_val_delete(&result);
}

static _Noreturn void invoke(const wasmtime_component_instance_t *instance)
{
    wasmtime_component_val_t *arguments = xcalloc(job.argument_count + 1, sizeof(*arguments));
    wasmtime_component_val_t result = {0};
    wasmtime_component_func_t function;
    wasmtime_component_valtype_t kind;
    const char *name;
    size_t length;

    if (!find_function(instance, job.invoke, &function))
        end_refusing(STATUS_NOT_FOUND, "it exports no function '%s'; --inspect lists those it does",
                     job.invoke);
    const wasmtime_component_func_type_t *type =
        wasmtime_component_func_type(&function, job.context);

    check_argument_count(wasmtime_component_func_type_param_count(type));
    for (size_t i = 0; wasmtime_component_func_type_param_nth(type, i, &name, &length, &kind); i++)
        arguments[i] = component_value_parse(&kind, job.arguments[i]);
    bool has_result = wasmtime_component_func_type_result(type, &kind);

    check_call(wasmtime_component_func_call(&function, job.context, arguments, job.argument_count,
                                            &result, has_result),
               NULL);
    if (has_result)
        component_value_print(&result);
    end_with_status(0);
}

void component_prepare(void)
{
    if (linker)
        return;
    linker = wasmtime_component_linker_new(job.engine);
    check_setup(wasmtime_component_linker_add_wasip2(linker));
}

void component_run(void)
{
    wasmtime_component_instance_t instance;

    component_prepare();
    check_instantiation(
        wasmtime_component_linker_instantiate(linker, job.context, job.component, &instance), NULL);
    if (job.invoke)
        invoke(&instance);
    run_command(&instance);
}
