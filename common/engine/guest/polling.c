#include "engine/guest/polling.h"

#include "engine/command.h"

/* A stat() can be slow in a guest, so the intervals, in milliseconds, are long. */
static const struct {
    const char *name, *value;
} polling_variables[] = {
    {"CHOKIDAR_USEPOLLING", "1"},
    {"CHOKIDAR_INTERVAL", "1000"},
    {"TSC_WATCHFILE", "DynamicPriorityPolling"},
    {"TSC_WATCHDIRECTORY", "RecursiveDirectoryUsingDynamicPriorityPolling"},
    {"WATCHFILES_FORCE_POLLING", "1"},
    {"WATCHPACK_POLLING", "1000"},
};

/* Under --cow the command works on a copy, and gets events for its own changes. */
static bool shows_live_files(const struct view *view)
{
    for (const struct node *node = view->nodes; node < view->nodes + view->count; node++)
        if (node->kind == NODE_BIND && !node->copied &&
            (node->origin == FROM_CWD || node->origin == FROM_GRANT))
            return true;
    return false;
}

int guest_command_prepare(const struct policy *policy, const struct view *view,
                          struct launch *launch, struct error *error)
{
    const bool polls = !policy->container.root && shows_live_files(view);

    for (size_t i = 0; polls && i < COUNT(polling_variables); i++)
        if (!strings_lookup(&launch->environment, polling_variables[i].name))
            strings_push(&launch->environment,
                         xasprintf("%s=%s", polling_variables[i].name, polling_variables[i].value));
    return command_prepare(policy, view, launch, error);
}
