/* The probe of the cgroup controllers: make a cgroup as a run would, limit it, and join it. */
#include <signal.h>

#include "base/jobs.h"
#include "base/path.h"
#include "cgroup/place.h"
#include "cmd/check/probes.h"
#include "state/record.h"

#define ALL_LIMITS (BIT(CGROUP_LIMIT_COUNT) - 1)

struct attempt {
    const struct cgroup *cgroup;
    struct result *results;
};

static void describe(struct result *result, const struct cgroup_place *joined)
{
    AUTO_FREE char *parent = path_parent(joined->folder ?: "/");
    bool in_scope = after_prefix(path_name(parent), "sbx-") && strstr(path_name(parent), ".scope");

    snprintf(result->detail, sizeof(result->detail), "v%d, delegated %s%s", joined->unified ? 2 : 1,
             in_scope ? "by systemd in a scope" : "in ", in_scope ? "" : parent);
}

static void join(size_t index, void *context)
{
    const struct attempt *attempt = context;
    struct cgroup_place places[CONTROLLER_COUNT] = {0};
    struct error error;
    const struct jail_cgroups cgroups = cgroup_for_jail(attempt->cgroup);
    bool joined = jail_cgroups_join(&cgroups, false, &error) == 0;

    (void)index;
    find_places(ALL_LIMITS, places);
    for (int i = 0; i < CGROUP_LIMIT_COUNT; i++) {
        struct result *result = &attempt->results[i];

        if (!cgroup_enforces(attempt->cgroup, i, NULL))
            continue;
        if (joined)
            describe(result, &places[i]);
        else
            result->error = error;
        result->available = joined;
    }
}

/* No record names the probe's cgroup, so it would be left behind if a signal ended us. */
static void block_signals(void)
{
    sigset_t blocked;

    sigfillset(&blocked);
    sigdelset(&blocked, SIGALRM);
    sigprocmask(SIG_SETMASK, &blocked, NULL);
}

void probe_cgroups(struct result *results)
{
    char id[SANDBOX_ID_LENGTH + 1];
    const struct cgroup_request request = {
        .id = id,
        .limits = {[CGROUP_MEMORY] = 256 << 20,
                   [CGROUP_CPUS] = 100,
                   [CGROUP_PIDS] = 16,
                   [CGROUP_IO] = 256 << 20},
        .insist = true,
    };

    if (sandbox_id_make(id, &results->error) < 0)
        return;
    block_signals();
    struct cgroup *cgroup = cgroup_plan(&request);

    cgroup_create(cgroup);
    for (int i = 0; i < CGROUP_LIMIT_COUNT; i++)
        cgroup_enforces(cgroup, i, &results[i].error);
    jobs_run(1, join, &(struct attempt){cgroup, results});
    cgroup_destroy(cgroup);
}
