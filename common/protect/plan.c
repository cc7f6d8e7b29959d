#include "protect/plan.h"

#include "base/helper.h"
#include "changes/collect.h"
#include "protect/steps.h"
#include "state/cache.h"
#include "store/store.h"

static void add_policy(struct view_spec *spec, const struct policy *policy, bool implicit_grants)
{
    spec->grants = policy->grants;
    spec->hidden = policy->hidden;
    spec->chdir = policy->chdir;
    spec->network = policy->network;
    spec->replaces_system = policy_replaces_system(policy);
    spec->rootfs = policy->rootfs;
    spec->container_root = policy->container.root;
    spec->shows_cwd = implicit_grants && !policy->no_cwd;
    spec->shows_toolchains = implicit_grants && !policy->no_toolchains && !spec->replaces_system;
    spec->fixed_toolchains = policy->fixed_toolchains;
    spec->command = policy->is_for_client ? NULL : policy->command[0];
    spec->report = policy->report;
    spec->changes = policy->changes;
}

static int protect(struct view *view, const struct view_request *request, struct error *error)
{
    if (search_grants(view, request, error) < 0)
        return -1;
    if (!request->policy->show_secrets)
        hide_secrets(view, request);
    protect_repositories(view);
    protect_autorun_files(view);
    return keep_hidden_from_git(view, error);
}

static int plan(struct view *view, const struct view_request *request, struct error *error)
{
    const struct policy *policy = request->policy;
    struct view_spec spec = request->spec;
    struct error ignored;
    AUTO_FREE char *store = store_path(), *cache = cache_path();
    AUTO_FREE char *collector = policy_has_cow(policy) ? helper_find(COLLECTOR, &ignored) : NULL;

    add_policy(&spec, policy, request->implicit_grants);
    spec.store_folder = store;
    spec.cache_folder = cache;
    spec.collector = collector;
    view->protection = xcalloc(1, sizeof(*view->protection));
    if (view_begin(view, &spec, error) < 0)
        return -1;
    /* A container has what its config says, and no more or less. */
    if (spec.container_root)
        return 0;
    return protect(view, request, error) < 0 ? -1 : view_finish(view, &spec, error);
}

int view_plan(struct view *view, const struct view_request *request, struct error *error)
{
    int result = plan(view, request, error);

    return host_calls_check(error) < 0 ? -1 : result;
}
