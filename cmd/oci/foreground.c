#include "cmd/oci/foreground.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <termios.h>
#include <unistd.h>

#include "base/file.h"
#include "base/pty.h"
#include "base/subprocess.h"

struct relay {
    int *master; /* closed when stdout fails, which hangs up the terminal */
    bool input_ended;
    char typed[4096];
    size_t length;
};

static sigset_t passed_signals(void)
{
    sigset_t all;

    sigfillset(&all);
    sigdelset(&all, SIGTTIN);
    sigdelset(&all, SIGTTOU);
    return all;
}

void foreground_prepare(void)
{
    sigset_t signals = passed_signals();

    sigprocmask(SIG_BLOCK, &signals, NULL);
}

void foreground_copy_size(struct winsize *size)
{
    if (ioctl(STDIN_FILENO, TIOCGWINSZ, size) < 0)
        ioctl(STDOUT_FILENO, TIOCGWINSZ, size);
}

/* Returns false if there is no more output for now. */
static bool show_output(struct relay *relay)
{
    char chunk[1 << 14];
    ssize_t got = read(*relay->master, chunk, sizeof(chunk));

    if (got < 0 && errno == EAGAIN)
        return false;
    if (got <= 0 || write_all(STDOUT_FILENO, chunk, (size_t)got) < 0)
        close_fd(relay->master);
    return *relay->master >= 0;
}

/* At the end of the input, sends the terminal's EOF character. */
static void take_input(struct relay *relay)
{
    ssize_t got = read(STDIN_FILENO, relay->typed, sizeof(relay->typed));

    if (got < 0 && errno == EAGAIN)
        return;
    relay->input_ended = got <= 0;
    if (relay->input_ended)
        relay->typed[0] = CEOF;
    relay->length = relay->input_ended ? 1 : (size_t)got;
}

static void type_input(struct relay *relay)
{
    ssize_t sent = write(*relay->master, relay->typed, relay->length);

    if (sent <= 0)
        return;
    relay->length -= (size_t)sent;
    memmove(relay->typed, relay->typed + sent, relay->length);
}

static void pass_signal(int signals, const struct launched *launched)
{
    struct signalfd_siginfo signal;

    if (read(signals, &signal, sizeof(signal)) != sizeof(signal) || signal.ssi_signo == SIGCHLD ||
        signal.ssi_signo == SIGPIPE)
        return;
    if (signal.ssi_signo != SIGWINCH || launched->master < 0) {
        kill(launched->pid, (int)signal.ssi_signo);
        return;
    }
    if (!pty_copy_size(STDIN_FILENO, launched->master))
        pty_copy_size(STDOUT_FILENO, launched->master);
}

static int relay_until_end(struct launched *launched, int signals)
{
    enum { MOST_LAST_CHUNKS = 64 }; /* a leftover process may write for ever */
    struct relay relay = {.master = &launched->master};
    /* Keep the slave open: while none is, reading the master fails. */
    AUTO_CLOSE int peer = ioctl(launched->master, TIOCGPTPEER, O_RDWR | O_NOCTTY | O_CLOEXEC);
    int status = 0;

    while (waitpid(launched->pid, &status, signals < 0 ? 0 : WNOHANG) == 0) {
        bool listens = launched->master >= 0 && !relay.input_ended && !relay.length;
        struct pollfd events[] = {
            {signals, POLLIN, 0},
            {launched->master, (short)(POLLIN | (relay.length ? POLLOUT : 0)), 0},
            {listens ? STDIN_FILENO : -1, POLLIN, 0},
        };

        poll(events, COUNT(events), -1);
        if (events[0].revents)
            pass_signal(signals, launched);
        if (events[1].revents & POLLOUT)
            type_input(&relay);
        if (events[1].revents & ~POLLOUT)
            show_output(&relay);
        if (events[2].revents)
            take_input(&relay);
    }
    close_fd(&peer);
    for (int i = 0; launched->master >= 0 && i < MOST_LAST_CHUNKS && show_output(&relay); i++)
        continue;
    return shell_status(status);
}

int foreground_wait(struct launched *launched)
{
    sigset_t passed = passed_signals();
    AUTO_CLOSE int signals = signalfd(-1, &passed, SFD_CLOEXEC);
    struct termios saved;
    bool is_raw = launched->master >= 0 && tcgetattr(STDIN_FILENO, &saved) == 0 &&
                  terminal_make_raw(STDIN_FILENO, &saved, false);

    if (launched->master >= 0)
        fcntl(launched->master, F_SETFL, O_NONBLOCK);
    int status = relay_until_end(launched, signals);

    if (is_raw)
        tcsetattr(STDIN_FILENO, TCSADRAIN, &saved);
    close_fd(&launched->master);
    return status;
}
