/* The limits and the tier. */
#include "cmd/check/audit/steps.h"

static void check_limits(struct audit *audit)
{
    const struct policy *policy = audit->policy;
    bool has_fuel = policy->tier == TIER_WASM && audit->settings->wasm.fuel.value;
    /* A VM always has a size. */
    bool is_uncapped = policy->memory.given && !policy->memory.value && policy->tier != TIER_VM;

    if (!policy->timeout.value)
        audit_add(audit, policy->cpu_time.value || has_fuel ? SEVERITY_NOTE : SEVERITY_WARNING,
                  "limit", "--timeout", "add a limit such as -t 10m",
                  "there is no limit on wall time, so the run may never end");
    if (is_uncapped)
        audit_add(audit, SEVERITY_WARNING, "limit", "--memory", "leave out --memory 0",
                  "the cap on memory is off, so the program can use up the host's");
    else if (!policy->memory.given && policy->tier != TIER_VM)
        audit_add(audit, SEVERITY_NOTE, "limit", "--memory", "add a limit such as -m 1G",
                  "by default the program may use most of the host's memory");
    if (!policy->pids.value && policy->tier != TIER_VM && policy->tier != TIER_WASM)
        audit_add(audit, SEVERITY_WARNING, "limit", "--pids", "leave out --pids 0",
                  "the cap on processes is off, so a fork bomb reaches the host");
    if (!policy->disk.value && is_uncapped)
        audit_add(audit, SEVERITY_WARNING, "limit", "--disk", "leave out --disk 0",
                  "the cap on private space is off, and that space is the host's memory");
    if (policy->best_effort)
        audit_add(audit, SEVERITY_WARNING, "limit", "--best-effort", "leave out --best-effort",
                  "on a host that cannot enforce a limit, the run goes on without it");
}

static void check_tier(struct audit *audit)
{
    const struct policy *policy = audit->policy;

    if (policy->seccomp && policy->tier != TIER_VM)
        audit_add(audit, SEVERITY_WARNING, "kernel", "--seccomp", "leave out --seccomp",
                  "a profile replaces the built-in allow-list, and may open more of the kernel");
    if (policy->nested && policy->tier == TIER_PROCESS)
        audit_add(audit, SEVERITY_WARNING, "kernel", "--nested", "leave out --nested",
                  "user namespaces open much more of the host's kernel, and Landlock is off");
    else if (policy->nested)
        audit_add(audit, SEVERITY_NOTE, "kernel", "--nested", "leave out --nested",
                  "user namespaces open more of the guest's kernel");
    if (policy->tier == TIER_VM && audit->settings->vm.accel == ACCEL_TCG)
        audit_add(audit, SEVERITY_WARNING, "kernel", "--accel", "use --accel kvm",
                  "the machine is emulated, which is weaker isolation than KVM");
    if (policy->tier == TIER_VM && audit->settings->vm.accel == ACCEL_AUTO)
        audit_add(audit, SEVERITY_NOTE, "kernel", "--accel", "add --accel kvm",
                  "on a host without KVM the machine is emulated, which is weaker isolation");
    if (policy->tier == TIER_PROCESS)
        audit_add(audit, SEVERITY_NOTE, "kernel", "--tier",
                  "for hostile code, see 'sbx-check --advise --trust hostile'",
                  "the process tier shares the host's kernel");
}

void audit_settings(struct audit *audit)
{
    check_limits(audit);
    check_tier(audit);
}
