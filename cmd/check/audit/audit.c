#include "cmd/check/audit/stages.h"

#include <stdarg.h>
#include <stdlib.h>

#include "base/path.h"
#include "cmd/check/trial.h"
#include "core/jail/identity.h"
#include "protect/plan.h"

static bool is_known(const struct audit *audit, enum severity severity, const char *kind,
                     const char *subject)
{
    for (size_t i = 0; i < audit->count; i++) {
        const struct finding *old = &audit->findings[i];
        bool covers = *subject == '/' ? path_under(subject, old->subject) != NULL
                                      : streq(subject, old->subject);

        if (old->severity <= severity && streq(old->kind, kind) && covers)
            return true;
    }
    return false;
}

void audit_add(struct audit *audit, enum severity severity, const char *kind, const char *subject,
               const char *fix, const char *format, ...)
{
    char message[8192];
    va_list arguments;
    size_t at = 0;

    if (is_known(audit, severity, kind, subject))
        return;
    va_start(arguments, format);
    vsnprintf(message, sizeof(message), format, arguments);
    va_end(arguments);
    while (at < audit->count && audit->findings[at].severity <= severity)
        at++;
    audit->findings = array_grow(audit->findings, audit->count, sizeof(*audit->findings));
    memmove(audit->findings + at + 1, audit->findings + at,
            (audit->count++ - at) * sizeof(*audit->findings));
    audit->findings[at] =
        (struct finding){severity, kind, xstrdup(subject), xstrdup(message), xstrdup(fix)};
}

size_t audit_count(const struct audit *audit, enum severity severity)
{
    size_t count = 0;

    for (size_t i = 0; i < audit->count; i++)
        count += audit->findings[i].severity == severity;
    return count;
}

/* That of a service account may be / or a system folder. */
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
