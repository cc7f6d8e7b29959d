/* sbx-vm: run a command in a virtual machine of its own. */
#include "engine/vm/vm.h"
#include "supervise/run.h"
#include "tier/parse.h"

static int run(char **argv)
{
    union any_policy settings;

    runner_parse(&this_tool, argv, TIER_VM, &settings);
    return run_sandbox(&settings.policy, &vm_engine);
}

static const struct option_group *const groups[] = {&vm_options, RUNNER_GROUPS, NULL};
static const struct option_group *const unlisted[] = {&inner_options, NULL};

static const struct example examples[] = {
    {"Test here, behind a kernel of its own", "sbx-vm -w make test"},
    {"Build with four CPUs and 8 GiB, and insist on KVM",
     "sbx-vm --accel kvm --cpus 4 -m 8G -w make -j4"},
    {"Look into a disk image that you do not trust",
     "sbx-vm --root --drive disk.img:ro sh -c 'mount /dev/vda /tmp; ls /tmp'"},
    {0},
};

const struct tool this_tool = {
    .name = "sbx-vm",
    .synopsis = "[OPTION]... [--] [COMMAND [ARGUMENT]...]\n"
                "[OPTION]... --image REF [COMMAND [ARGUMENT]...]\n"
                "[OPTION]... --detach [COMMAND [ARGUMENT]...]\n[OPTION]... --print-policy\n--trust",
    .summary = "Run COMMAND in a virtual machine of its own. It sees the same files as under "
               "sbx-run, and there is no image to prepare.",
    .groups = groups,
    .unlisted = unlisted,
    .examples = examples,
    .operands = COMPLETE_COMMAND,
    .failure_status = STATUS_FAILED,
    .run = run,
};
