#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/path.h"
#include "engine.h"

#define OPTIONS "+Id:i:f:m:npr:w:"

struct job job;

static void read_job(int argc, char **argv, wasi_config_t *wasi)
{
    const char *folder = NULL;

    for (int letter; (letter = getopt(argc, argv, OPTIONS)) != -1;) {
        job.inspect |= letter == 'I';
        job.network |= letter == 'n';
        job.progress |= letter == 'p';
        if (letter == 'i')
            job.invoke = optarg;
        if (letter == 'f' || letter == 'm')
            *(letter == 'f' ? &job.fuel : &job.memory) = strtoull(optarg, NULL, 10);
        if (letter == 'd')
            folder = optarg;
        if ((letter == 'r' || letter == 'w') &&
            !wasi_config_preopen_dir(wasi, folder, optarg, letter == 'w'))
            end_refusing(STATUS_FAILED, "cannot open the folder '%s' for it", optarg);
    }
    job.arguments = argv + optind + 1;
    job.argument_count = (size_t)(argc - optind - 1);
}

static void pass_texts(wasi_config_t *wasi)
{
    struct strings arguments = {0}, names = {0}, values = {0};

    strings_add(&arguments, path_name(job.name));
    for (size_t i = 0; !job.invoke && i < job.argument_count; i++)
        strings_add(&arguments, job.arguments[i]);
    for (char **entry = environ; *entry; entry++) {
        const char *name = after_prefix(*entry, JOB_VARIABLE), *equals = strchr(*entry, '=');

        if (!name || !equals)
            continue;
        strings_push(&names, xstrndup(name, (size_t)(equals - name)));
        strings_add(&values, equals + 1);
    }
    if (!wasi_config_set_argv(wasi, arguments.count, (const char **)arguments.items) ||
        (names.count && !wasi_config_set_env(wasi, names.count, (const char **)names.items,
                                             (const char **)values.items)))
        end_refusing(STATUS_FAILED, "WASI carries only UTF-8");
}

static wasm_engine_t *make_engine(void)
{
    wasm_config_t *config = wasm_config_new();

    wasmtime_config_consume_fuel_set(config, job.fuel);
    /* Registering it takes time for each function, and Wasmtime's own backtraces do without. */
    wasmtime_config_native_unwind_info_set(config, false);
    budget_configure(config);
    return wasm_engine_new_with_config(config);
}

/* From build-aux/wasmtime/lib.rs. */
void sbx_wasi_config_allow_sockets(wasi_config_t *config);

static void make_store(wasi_config_t *wasi)
{
    pass_texts(wasi);
    wasi_config_inherit_stdin(wasi);
    wasi_config_inherit_stdout(wasi);
    wasi_config_inherit_stderr(wasi);
    if (job.network) {
#ifdef HAVE_WASI_SOCKETS
        sbx_wasi_config_allow_sockets(wasi);
#endif
        wasi_config_inherit_network(wasi);
        wasi_config_allow_ip_name_lookup(wasi, true);
    }
    job.store = wasmtime_store_new(job.engine, NULL, NULL);
    job.context = wasmtime_store_context(job.store);
    check_setup(wasmtime_context_set_wasi(job.context, wasi));
    if (job.fuel)
        check_setup(wasmtime_context_set_fuel(job.context, job.fuel));
    budget_start();
}

/* A stream that the caller closed must not turn into the next file that is opened. */
static void hold_closed_streams(void)
{
    for (int fd = 0; fd <= STDERR_FILENO; fd++)
        if (fcntl(fd, F_GETFD) < 0 && open("/", O_PATH) != fd)
            end_refusing(STATUS_FAILED, "cannot keep descriptor %d closed", fd);
}

int main(int argc, char **argv)
{
    /* For sbx-check. */
    if (argc == 2 && streq(argv[1], "--version"))
        return puts("Wasmtime " WASMTIME_VERSION) < 0;
    while (getopt(argc, argv, OPTIONS) != -1)
        continue;
    job.name = argv[optind];
    optind = 1;
    if (!job.name || access(JOB_ENGINE, F_OK) < 0) {
        fputs("this is the engine of sbx-wasm, and runs only in its jail\n", stderr);
        return STATUS_FAILED;
    }
    bool compiles = access(JOB_COMPILED, F_OK) < 0;

    /* Before anything is opened, which could take its number. */
    job.keeps_code = compiles && fcntl(JOB_FD_COMPILED, F_GETFD) >= 0;
    hold_closed_streams();
    wasi_config_t *wasi = wasi_config_new();

    read_job(argc, argv, wasi);
    job.engine = make_engine();
    if (compiles)
        load_source();
    else
        load_compiled();
    make_store(wasi);
    if (job.inspect)
        inspect();
    if (job.module)
        module_run();
    component_run();
}
