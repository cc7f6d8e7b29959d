/* An exec session in a guest. Its exec shim talks to a fork of the guest's init, as the jail's init
 * talks to the guest's init itself, and trusts it just as little. */
#include <fcntl.h>

#include "engine/guest/session.h"

static struct link exec_session_link;

static int start(const struct service *service, struct error *error)
{
    if (guest_config_check(&service->plan->launch, service->plan->launch.folder, error) < 0)
        return -1;
    return fcntl(exec_session_link.fd, F_SETFL, O_NONBLOCK) < 0
               ? fail_errno(error, "cannot use the link")
               : 0;
}

static usec_t watch(struct pollfd events[BACKEND_EVENTS], enum phase phase)
{
    (void)phase;
    for (size_t i = 0; i < BACKEND_EVENTS; i++)
        events[i] = (struct pollfd){.fd = -1};
    return NEVER;
}

static int step(const struct pollfd events[BACKEND_EVENTS], struct error *error)
{
    (void)events;
    return exec_session_link.fd < 0 ? fail(error, "the guest cannot start a process") : 0;
}

static enum recovery recover(enum phase phase, struct error *error)
{
    (void)error;
    return phase >= PHASE_RUNNING ? RECOVERY_HUNG_UP : RECOVERY_NONE;
}

const struct backend *exec_session_backend(int link)
{
    static const struct backend backend = {.link = &exec_session_link,
                                           .start = start,
                                           .watch = watch,
                                           .step = step,
                                           .recover = recover};

    exec_session_link.fd = link;
    return &backend;
}
