#include <signal.h>
#include <sys/signalfd.h>

#include "guest.h"

static int watch_signal(int number)
{
    sigset_t one;

    sigemptyset(&one);
    sigaddset(&one, number);
    return signalfd(-1, &one, SFD_NONBLOCK | SFD_CLOEXEC);
}

int watch_signals(struct guest *guest)
{
    sigset_t all;

    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, NULL);
    guest->signals = watch_signal(SIGCHLD);
    guest->reads = watch_signal(SIGIO);
    return guest->signals < 0 || guest->reads < 0 ? -1 : 0;
}
