#include "cmd/check/audit/steps.h"

#include <stdlib.h>

#include "core/jail/identity.h"
#include "protect/plan.h"

/* Leaves out "/", which may be the home folder of a service account. */
static void add_home(struct audit *audit, const char *home)
{
    AUTO_FREE char *real = home && *home == '/' ? realpath(home, NULL) : NULL;

    if (real && !streq(real, "/") && !strings_contain(&audit->homes, real))
        strings_add(&audit->homes, real);
}

static int plan(struct audit *audit, struct error *error)
{
    static char nothing[] = "";
    static char *no_command[] = {nothing, NULL};
    AUTO(identity_free) struct identity identity = {0};
    struct policy policy = *audit->policy;

    if (identity_choose(&identity, policy.root, error) < 0)
        return -1;
    if (!policy.command[0])
        policy.command = no_command;
    const struct view_request request = {
        .policy = &policy,
        .implicit_grants = tier_is_native(policy.tier),
        .spec.user = identity.user,
        .spec.uid = identity.uid,
        .spec.gid = identity.gid,
        .spec.hostname = "sbx",
        .spec.account_home = identity.account_home,
    };

    add_home(audit, getenv("HOME"));
    add_home(audit, identity.account_home);
    return view_plan(&audit->view, &request, error);
}

int audit_run(struct audit *audit, const union any_policy *settings,
              const struct strings *policy_files, struct error *error)
{
    *audit = (struct audit){.settings = settings, .policy = &settings->policy};
    if (policy_check(audit->policy, error) < 0 || plan(audit, error) < 0)
        return -1;
    audit_grants(audit, policy_files);
    audit_secrets(audit);
    audit_variables(audit);
    audit_network(audit);
    audit_settings(audit);
    return 0;
}
