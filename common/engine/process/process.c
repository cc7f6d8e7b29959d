#include "engine/process/process.h"

#include "engine/command.h"

static int prepare(const struct policy *policy, const struct view *view, struct launch *launch,
                   struct error *error)
{
    if (policy->container.root)
        return fail(error, "--container is for the other tiers: sbx-oci runs this one itself");
    return command_prepare(policy, view, launch, error);
}

static struct ending conclude(int result, struct error *error)
{
    (void)error;
    return ending_of_status(result);
}

const struct engine process_engine = {
    .tier = TIER_PROCESS,
    .implicit_grants = true,
    .takes_exec_sessions = true,
    .transparent = true,
    .filters = process_filters,
    .prepare = prepare,
    .conclude = conclude,
};
