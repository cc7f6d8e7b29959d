#include <fcntl.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/file.h"
#include "core/jail/program.h"
#include "guest.h"

static void reset_after_fork(struct guest *guest, int link)
{
    const int kept[] = {guest->stage, link};

    if (close_all_but(0, kept, COUNT(kept)) < 0)
        _exit(EXIT_FAILURE);
    /* Occupy descriptors 0 to 2, so that none of the program's streams is opened on them. */
    for (int fd = 0; fd <= STDERR_FILENO; fd++)
        if (fcntl(fd, F_GETFD) < 0)
            dup3(guest->stage, fd, O_CLOEXEC);
    for (unsigned i = 0; i < guest->channels.count; i++) {
        guest->channels.senders[i] = (struct sender){.fd = -1};
        guest->channels.receivers[i] = (struct receiver){.fd = -1};
    }
    guest->channels.count = 0;
    guest->channels.has_background = true;
    guest->channels.scratch[0] = guest->channels.scratch[1] = -1;
    guest->link = (struct link){.fd = link};
    guest->launch = (struct launch){0};
    guest->arguments = (struct strings){0};
    guest->groups = NULL;
    guest->group_count = 0;
    guest->notifier = guest->ports = guest->diverted = guest->terminal = -1;
    memset(guest->files, -1, sizeof(guest->files));
    guest->is_exec_session = true;
}

bool exec_session_fork(struct guest *guest, unsigned channel)
{
    int ends[2] = {-1, -1};
    struct inherited unused;

    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0, ends) < 0 ||
        fork() != 0) {
        close_fd(&ends[1]);
        ports_join(guest, channel, ends[0]);
        return false;
    }
    reset_after_fork(guest, fcntl(ends[1], F_DUPFD_CLOEXEC, STDERR_FILENO + 1));
    /* On gVisor an inherited signalfd still reports its creator's signals, so make new ones. */
    if (setsid() < 0 || watch_signals(guest) < 0)
        _exit(EXIT_FAILURE);
    program_keep_descendants();
    program_forget_signals(&unused);
    program_wake_on(guest->link.fd);
    return true;
}
