/* sbx-run: run a command in a sandbox. */
#include "engine/process/process.h"
#include "supervise/run.h"
#include "tier/parse.h"

static int run(char **argv)
{
    union any_policy settings;

    runner_parse(&this_tool, argv, TIER_PROCESS, &settings);
    return run_sandbox(&settings.policy, &process_engine);
}

static const struct option_group *const groups[] = {RUNNER_GROUPS, NULL};
static const struct option_group *const other_tiers[] = {TIER_GROUPS, &inner_options, NULL};

static const struct example examples[] = {
    {"Run a script as a filter", "sbx-run python3 script.py < input | sort"},
    {"Build here, within 10 minutes and 1 GiB, and record the outcome",
     "sbx-run -w -t 10m -m 1G --report r.json make -j2"},
    {"Install packages from one host into a copy, for sbx-diff to review",
     "sbx-run --cow . --changes out.tar --allow-host registry.example.org npm ci"},
    {"Accept this project's .sbx.json, so that later runs use its options", "sbx-run --trust"},
    {"Find out which options a command needs", "sbx-run --explain make"},
    {"Look around in a shell, with one more folder and one file less",
     "sbx-run --ro ~/data:/data --hide .env"},
    {"Run a script of this folder with the Python of an image",
     "sbx-run --image python:3.12-slim python script.py"},
    {"Test on gVisor's kernel, not the host's", "sbx-run --tier gvisor -w make test"},
    {0},
};

const struct tool this_tool = {
    .name = "sbx-run",
    .synopsis = "[OPTION]... [--] [COMMAND [ARGUMENT]...]\n"
                "[OPTION]... --image REF [COMMAND [ARGUMENT]...]\n"
                "[OPTION]... --detach [COMMAND [ARGUMENT]...]\n[OPTION]... --print-policy\n--trust",
    .summary = "Run COMMAND in a sandbox. With no options it can read the system folders, your "
               "toolchains and the current folder, write only to private space, and reach no "
               "network. With no command, on a terminal, start your shell there.",
    .groups = groups,
    .unlisted = other_tiers,
    .examples = examples,
    .operands = COMPLETE_COMMAND,
    .failure_status = STATUS_FAILED,
    .run = run,
};
