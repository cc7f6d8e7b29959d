#include "engine/helper-run.h"

#include "core/jail/remedy.h"

int helper_run(struct jail_plan *plan, struct error *error)
{
    sighandler_t for_children = signal(SIGCHLD, SIG_DFL);
    struct init_event event = {.type = INIT_FAILED};
    int fds[INIT_FD_COUNT];
    sigset_t all, before;
    struct jail jail;

    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, &before);
    int result = jail_start(&jail, plan, error);

    sigprocmask(SIG_SETMASK, &before, NULL);
    if (result == 0 && !init_event_receive(jail.socket, &event, fds)) {
        result = fail(error, "the sandbox's init ended unexpectedly");
    } else if (result == 0 && event.type != INIT_ENDED) {
        *error = event.error;
        result = event.value ? remedy_namespaces(error) : -1;
    }
    jail_kill(&jail);
    jail_reap(&jail, NULL);
    signal(SIGCHLD, for_children);
    return result;
}
