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

static int signal_for(const struct termios *modes, unsigned char key)
{
    if (!(modes->c_lflag & ISIG) || key == _POSIX_VDISABLE)
        return 0;
    if (key == modes->c_cc[VINTR])
        return SIGINT;
    return key == modes->c_cc[VQUIT] ? SIGQUIT : key == modes->c_cc[VSUSP] ? SIGTSTP : 0;
}

/* A key that sends a signal is not passed on, since a newer gVisor would act on it too. */
void exec_session_type(struct guest *guest, const struct frame *frame)
{
    struct termios modes = {0};
    struct frame key = *frame;

    tcgetattr(guest->terminal, &modes);
    for (const char *end = frame->data + frame->length; key.data < end; key.data += key.length) {
        int signal = signal_for(&modes, (unsigned char)*key.data);

        key.length = 1;
        while (!signal && key.data + key.length < end &&
               !signal_for(&modes, (unsigned char)key.data[key.length]))
            key.length++;
        if (signal) {
            program_signal_foreground(guest, signal);
            link_send_number(&guest->link, FRAME_ACK, CHANNEL_TERMINAL, 1);
        } else {
            channels_take(&guest->channels, &key);
        }
    }
}
