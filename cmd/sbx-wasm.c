/* sbx-wasm: run a WebAssembly module in a sandbox. */
#include "engine/wasm/wasm.h"
#include "supervise/run.h"
#include "tier/parse.h"

static int run(char **argv)
{
    union any_policy settings;

    runner_parse(&this_tool, argv, TIER_WASM, &settings);
    wasm_policy_settle(&settings.wasm);
    return run_sandbox(&settings.policy, &wasmtime_engine);
}

static const struct option_group *const groups[] = {&wasm_options, RUNNER_GROUPS, NULL};
static const struct option_group *const unlisted[] = {&inner_options, NULL};

static const struct example examples[] = {
    {"Run a WASI command on one folder, within 5 seconds and 256 MiB",
     "sbx-wasm --ro src:/src -t 5s -m 256M esbuild.wasm /src/app.ts --minify"},
    {"Call a function, with a budget of instructions",
     "sbx-wasm --fuel 1000 --invoke add math.wat 1 2"},
    {"Answer HTTP requests on 127.0.0.1:8080, each within 2 seconds",
     "sbx-wasm --serve 8080 -t 2s app.wasm"},
    {"See what a module asks for", "sbx-wasm --inspect plugin.wasm"},
    {0},
};

const struct tool this_tool = {
    .name = "sbx-wasm",
    .synopsis = "[OPTION]... [--] MODULE [ARGUMENT]...\n"
                "[OPTION]... --image REF [MODULE [ARGUMENT]...]\n[OPTION]... --print-policy",
    .summary = "Run a WebAssembly MODULE or component, in binary or as text, in a sandbox. It gets "
               "no folder, variable or socket unless one is granted.",
    .groups = groups,
    .unlisted = unlisted,
    .examples = examples,
    .operands = COMPLETE_SCRIPT,
    .failure_status = STATUS_FAILED,
    .run = run,
};
