/* sbx-js: run JavaScript or TypeScript, with nothing granted by default. */
#include "engine/js/js.h"
#include "supervise/run.h"
#include "tier/parse.h"

static int run(char **argv)
{
    union any_policy settings;

    runner_parse(&this_tool, argv, TIER_JS, &settings);
    return run_sandbox(&settings.policy, &js_engine);
}

static const struct option_group *const groups[] = {RUNNER_GROUPS, NULL};
static const struct option_group *const unlisted[] = {&inner_options, NULL};

static const struct example examples[] = {
    {"Let a script read one folder, for two seconds", "sbx-js -t 2s --ro data script.ts arg"},
    {"Run a program whose modules are in src, and let it write to out",
     "sbx-js -m 256M --ro src --rw out src/main.js"},
    {"Run code from standard input", "echo 'console.log(6 * 7)' | sbx-js -"},
    {0},
};

const struct tool this_tool = {
    .name = "sbx-js",
    .synopsis = "[OPTION]... [--] SCRIPT [ARGUMENT]...\n[OPTION]... --print-policy",
    .summary = "Run the JavaScript or TypeScript file SCRIPT, or standard input for -, in Deno. "
               "It gets no folder, variable or network until one is granted.",
    .groups = groups,
    .unlisted = unlisted,
    .examples = examples,
    .operands = COMPLETE_SCRIPT,
    .failure_status = STATUS_FAILED,
    .run = run,
};
