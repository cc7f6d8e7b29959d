/* An errand in a guest. Its keeper talks to a copy of the guest's init, as the jail's init does to
 * the real one, and is as wary of it. */
#include <errno.h>
#include <fcntl.h>

#include "engine/guest/session.h"

static struct link errand_link;

static int start(const struct service *service, struct error *error)
{
    if (briefing_check(&service->plan->launch, service->plan->launch.folder, error) < 0)
        return -1;
    return fcntl(errand_link.fd, F_SETFL, O_NONBLOCK) < 0 ? fail_errno(error, "cannot use the link")
                                                          : 0;
}

static usec_t watch(struct pollfd events[CARRIER_EVENTS], enum phase phase)
{
    (void)phase;
    for (size_t i = 0; i < CARRIER_EVENTS; i++)
        events[i] = (struct pollfd){.fd = -1};
    return NEVER;
}

static int step(const struct pollfd events[CARRIER_EVENTS], struct error *error)
{
    (void)events;
    return errand_link.fd < 0 ? fail(error, "the guest cannot start a process") : 0;
}

static enum recovery recover(enum phase phase, struct error *error)
{
    (void)error;
    return phase >= PHASE_RUNNING ? RECOVERY_HUNG_UP : RECOVERY_NONE;
}

void session_keep(struct service *service, const struct briefing *briefing, int link)
{
    static const struct carrier carrier = {
        .link = &errand_link, .start = start, .watch = watch, .step = step, .recover = recover};
    struct briefing own = *briefing;

    own.shares_terminal = false;
    own.ignored = 0;
    errand_link.fd = link;
    session_serve(service, &own, &carrier);
}
