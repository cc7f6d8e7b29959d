#include "jail/privileges.h"

#include <sys/capability.h>
#include <sys/prctl.h>

#include "jail/landlock.h"
#include "jail/observer/observer.h"

static int limit_capabilities(uint64_t kept)
{
    cap_t set = cap_init();
    int result = set ? 0 : -1;

    for (cap_value_t number = 0; result == 0 && number < cap_max_bits(); number++) {
        if (kept & UINT64_C(1) << number)
            result = cap_set_flag(set, CAP_PERMITTED, 1, &number, CAP_SET);
        else
            result = cap_drop_bound(number);
    }
    if (result == 0)
        result = cap_fill(set, CAP_EFFECTIVE, CAP_PERMITTED) < 0 ? -1 : cap_set_proc(set);
    cap_free(set);
    return result;
}

int privileges_drop(const struct jail_plan *plan, struct error *error)
{
    if (limit_capabilities(plan->identity->capabilities) < 0 ||
        prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) < 0 || prctl(PR_SET_DUMPABLE, 0) < 0)
        return fail_errno(error, "cannot drop privileges");
    if (jail_uses_landlock(plan) && landlock_confine(plan->view, &plan->sources, error) < 0)
        return -1;
    if (filter_load(plan->filter, error) < 0)
        return -1;
    return view_has_copies(plan->view) ? mender_start(plan, error) : 0;
}
