#include "engine/process/process.h"

#include <sys/wait.h>

#include "engine/command.h"

static int prepare(const struct policy *policy, const struct view *view, struct launch *launch,
                   struct error *error)
{
    launch->arguments = policy->command;
    launch->path = command_find(policy, view, &launch->environment, error);
    return launch->path ? 0 : -1;
}

static struct ending conclude(int wait_status)
{
    if (WIFSIGNALED(wait_status))
        return (struct ending){VERDICT_SIGNALED, .signal = WTERMSIG(wait_status)};
    return (struct ending){VERDICT_EXITED, .exit_code = WEXITSTATUS(wait_status)};
}

const struct engine process_engine = {
    .tier = "process",
    .implicit_grants = true,
    .filters = process_filters,
    .prepare = prepare,
    .conclude = conclude,
};
