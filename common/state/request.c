#include "state/request.h"

#include <sys/pidfd.h>
#include <unistd.h>

/* The layout of si_int. The tag tells a request from another program's sigqueue(). */
enum { SIGNAL_MASK = 0xff, EVERYONE_BIT = 0x100, TAG = 0x53420000 };

int request_send(int supervisor_pidfd, struct request request, struct error *error)
{
    siginfo_t info = {.si_signo = REQUEST_SIGNAL, .si_code = SI_QUEUE};

    info.si_pid = getpid();
    info.si_uid = getuid();
    info.si_int = TAG | (request.everyone ? EVERYONE_BIT : 0) | request.signal;
    if (pidfd_send_signal(supervisor_pidfd, REQUEST_SIGNAL, &info, 0) < 0)
        return fail_errno(error, "cannot signal its runner");
    return 0;
}

bool request_decode(const struct signalfd_siginfo *received, struct request *request)
{
    int value = received->ssi_int, number = value & SIGNAL_MASK;

    if ((int)received->ssi_signo != REQUEST_SIGNAL || received->ssi_code != SI_QUEUE ||
        (value & ~(SIGNAL_MASK | EVERYONE_BIT)) != TAG || number < 1 || number > SIGRTMAX)
        return false;
    *request = (struct request){number, value & EVERYONE_BIT};
    return true;
}
