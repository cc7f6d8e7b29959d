#include "engine/js/memory.h"

#include <fcntl.h>
#include <sys/mman.h>

#include "base/proc.h"

#define MEBIBYTE (UINT64_C(1) << 20)

enum { LEAST_MEBIBYTES = 16, SAMPLE_MILLISECONDS = 5 };

/* Written by init and read by the supervisor. Deno loses the mapping when it is executed. */
static struct findings {
    const char *guard;
    bool exceeded;
} * findings;

/* Pages of files are left out, since a cgroup would reclaim them before it killed. */
static bool is_within(pid_t program, uint64_t limit)
{
    AUTO_FREE char *status = proc_read(program, "status");

    /* A process that cannot be measured counts as over the limit. */
    if (!status)
        return false;
    uint64_t resident = keyed_number(status, "RssAnon") + keyed_number(status, "RssShmem");

    return 1024 * (resident + keyed_number(status, "VmSwap")) <= limit;
}

static int watch(const struct jail_plan *plan, pid_t program)
{
    if (plan->cgroups.limits_memory) {
        findings->guard = "cgroup";
        return -1;
    }
    findings->guard = "sampling";
    if (is_within(program, plan->memory))
        return SAMPLE_MILLISECONDS;
    findings->exceeded = true;
    kill(program, SIGKILL);
    return -1;
}

int memory_plan(struct strings *line, struct launch *launch, struct outer_jail *outer_jail,
                struct error *error)
{
    struct limit *limit = &outer_jail->policy.memory;
    uint64_t mebibytes = limit->value / MEBIBYTE;

    if (!limit->value)
        return 0;
    if (mebibytes < LEAST_MEBIBYTES)
        return fail(error, "cannot enforce --memory: Deno needs at least %dM", LEAST_MEBIBYTES);
    void *shared =
        mmap(NULL, sizeof(*findings), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);

    if (shared == MAP_FAILED)
        return fail_errno(error, "cannot share memory with the sandbox's init");
    findings = shared;
    /* Below the limit, so that V8 collects its garbage before Deno is ended for it. */
    strings_push(line, xasprintf("--v8-flags=--max-heap-size=%ju", (uintmax_t)mebibytes * 3 / 4));
    launch->watch = watch;
    outer_jail->memory = limit->value;
    outer_jail->prefers_cgroup = true;
    limit->given = false;
    return 0;
}

bool memory_ran_out(int signal)
{
    /* When its heap runs out, V8 ends itself with a breakpoint instruction: the only sign. */
    return signal == SIGTRAP || (signal == SIGKILL && findings && findings->exceeded);
}

const char *memory_guard(void)
{
    return findings ? findings->guard : NULL;
}
