/* run-gvisor: sbx-run for --tier gvisor. sbx-run executes it with its own path as argv[0]. */
#include <sys/prctl.h>

#include "base/install.h"
#include "engine/gvisor/gvisor.h"
#include "supervise/run.h"
#include "tier/parse.h"

static int run(char **argv)
{
    union any_policy settings;

    set_tool_path(argv[0]);
    prctl(PR_SET_NAME, this_tool.name);
    runner_parse(&this_tool, argv, TIER_GVISOR, &settings);
    return run_sandbox(&settings.policy, &gvisor_engine);
}

static const struct option_group *const groups[] = {RUNNER_GROUPS, NULL};
static const struct option_group *const other_tiers[] = {TIER_GROUPS, &inner_options, NULL};

const struct tool this_tool = {
    .name = "sbx-run",
    .synopsis = "--tier gvisor [OPTION]... [--] COMMAND [ARGUMENT]...",
    .summary = "Run COMMAND in a sandbox on gVisor. This is a part of sbx-run.",
    .groups = groups,
    .unlisted = other_tiers,
    .examples = (const struct example[]){{0}},
    .failure_status = STATUS_FAILED,
    .run = run,
};
