#include "supervise/terminal.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include "base/file.h"
#include "base/pty.h"

/* A shell does not signal a running job that it brings to the foreground, so we poll. */
#define POLL_INTERVAL (100 * MILLISECOND)

static bool in_foreground(const struct terminal *terminal)
{
    pid_t group = tcgetpgrp(terminal->outer);

    /* A terminal that is not our controlling terminal has no job control. */
    return group < 0 || group == getpgrp();
}

/* A description of our own can be non-blocking and locked without disturbing anyone. */
static int open_again(int fd)
{
    AUTO_FREE char *path = xasprintf("/proc/self/fd/%d", fd);
    int flags = (fcntl(fd, F_GETFL) & O_ACCMODE) == O_WRONLY ? O_WRONLY : O_RDWR;
    int own = open(path, flags | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);

    /* After su the device belongs to someone else. */
    if (own < 0 && tcgetsid(fd) == getsid(0))
        own = open("/dev/tty", flags | O_NONBLOCK | O_CLOEXEC);
    return own >= 0 ? own : fcntl(fd, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
}

/* Of several runs on one terminal only one may change it, or the last to end would
 * "restore" the raw modes that it found. */
static bool claim(const struct terminal *terminal)
{
    return flock(terminal->outer, LOCK_EX | LOCK_NB) == 0;
}

int terminal_open(struct terminal *terminal, int fd, bool alone, struct jail_terminal *inner,
                  struct error *error)
{
    terminal->outer = open_again(fd);
    if (terminal->outer < 0 || tcgetattr(terminal->outer, &inner->modes) < 0)
        return fail_errno(error, "cannot use the terminal");
    ioctl(terminal->outer, TIOCGWINSZ, &inner->size);
    terminal->readable = (fcntl(terminal->outer, F_GETFL) & O_ACCMODE) != O_WRONLY;
    terminal->wanted = alone && terminal->readable && in_foreground(terminal) && claim(terminal);
    terminal->shared = !terminal->wanted;

    terminal->inner = inner;
    inner->wanted = true;
    inner->foreground = terminal->wanted;
    if (!terminal->shared)
        return 0;
    /* The modes that we see may be those of the shell's line editor, or of another run. */
    inner->modes.c_iflag |= ICRNL;
    inner->modes.c_lflag |= ISIG | ICANON | IEXTEN;
    inner->modes.c_lflag &= ~(tcflag_t)TOSTOP;
    if (!in_foreground(terminal) || !(inner->modes.c_oflag & OPOST))
        inner->modes.c_lflag |= ECHO;
    /* Exactly one of the two terminals turns a newline into two bytes. */
    inner->modes.c_oflag ^= OPOST;
    return 0;
}

static bool has_input(const struct terminal *terminal)
{
    struct pollfd event = {terminal->outer, POLLIN, 0};

    return poll(&event, 1, 0) == 1 && event.revents == POLLIN;
}

/* An end-of-file that was typed ahead would turn into a NUL when the terminal goes raw. */
static void read_typed_lines(struct terminal *terminal)
{
    while ((terminal->saved.c_lflag & ICANON) &&
           terminal->typed_length < sizeof(terminal->typed) - 1 && has_input(terminal)) {
        char *end = terminal->typed + terminal->typed_length;
        ssize_t got =
            read(terminal->outer, end, sizeof(terminal->typed) - 1 - terminal->typed_length);

        if (got < 0)
            return;
        if (got == 0)
            end[got++] = (char)terminal->saved.c_cc[VEOF];
        terminal->typed_length += (size_t)got;
    }
}

void terminal_take(struct terminal *terminal)
{
    if (!terminal->wanted || terminal->taken || terminal->master < 0)
        return;
    if (!in_foreground(terminal)) {
        terminal->next_poll = deadline_in(POLL_INTERVAL);
        return;
    }
    terminal->taken = true;
    terminal_copy_size(terminal);
    if (!terminal->readable || !claim(terminal) || tcgetattr(terminal->outer, &terminal->saved) < 0)
        return;
    read_typed_lines(terminal);
    terminal->changed = terminal_make_raw(terminal->outer, &terminal->saved, terminal->shared);
}

void terminal_release(struct terminal *terminal)
{
    /* In the background the modes are the shell's again. */
    if (terminal->changed && in_foreground(terminal))
        tcsetattr(terminal->outer, TCSANOW, &terminal->saved);
    if (terminal->taken)
        flock(terminal->outer, LOCK_UN);
    terminal->changed = terminal->taken = false;
}

void terminal_copy_size(const struct terminal *terminal)
{
    if (terminal->master >= 0)
        pty_copy_size(terminal->outer, terminal->master);
}

void terminal_attach(struct terminal *terminal, int master, struct budget *budget)
{
    terminal->master = master;
    output_open(&terminal->output, fcntl(master, F_DUPFD_CLOEXEC, STDERR_FILENO + 1),
                terminal->outer, budget);
    if (terminal->is_filtered)
        output_add_filter(&terminal->output);
    terminal_copy_size(terminal);
    terminal_take(terminal);
}

void terminal_watch(const struct terminal *terminal, struct pollfd events[TERMINAL_EVENTS])
{
    bool listen = terminal->readable && !terminal->typed_length &&
                  (terminal->taken || terminal->next_poll == NEVER);

    output_watch(&terminal->output, events);
    events[2] =
        (struct pollfd){terminal->master < 0 ? -1 : terminal->outer, listen ? POLLIN : 0, 0};
    events[3] = (struct pollfd){terminal->typed_length ? terminal->master : -1, POLLOUT, 0};
}

/* These keys would have signalled the caller's whole job, had the terminal not been raw. */
static void record_keys(struct terminal *terminal)
{
    const char *keys = terminal->typed;
    struct termios inner;

    if (tcgetattr(terminal->master, &inner) < 0)
        return;
    if ((inner.c_lflag & ISIG) && memchr(keys, inner.c_cc[VINTR], terminal->typed_length))
        terminal->interrupt_typed = true;
    if (memchr(keys, terminal->saved.c_cc[VSUSP], terminal->typed_length))
        terminal->suspend_typed = true;
}

static void read_keys(struct terminal *terminal)
{
    ssize_t got = read(terminal->outer, terminal->typed, sizeof(terminal->typed));

    if (got > 0) {
        terminal->typed_length = (size_t)got;
        record_keys(terminal);
    } else if (got == 0 && !terminal->changed) {
        terminal->typed[terminal->typed_length++] = CEOF;
    } else if (got < 0 && errno == EIO) {
        /* We were moved to the background without a signal. */
        terminal_release(terminal);
        terminal->next_poll = deadline_in(POLL_INTERVAL);
    }
}

static void pass_keys(struct terminal *terminal)
{
    ssize_t written = write(terminal->master, terminal->typed, terminal->typed_length);

    if (written < 0 && errno == EAGAIN)
        return;
    terminal->typed_length = written < 0 ? 0 : terminal->typed_length - (size_t)written;
    if (terminal->typed_length)
        memmove(terminal->typed, terminal->typed + written, terminal->typed_length);
}

/* A program that polls before it reads is never stopped. So a whole line that no other process has
 * read is taken to be meant for the program. */
static void poll_terminal(struct terminal *terminal)
{
    struct termios modes;

    terminal->next_poll = NEVER;
    if (!terminal->wanted && (isatty(STDIN_FILENO) || terminal->inner->lax) &&
        in_foreground(terminal) && tcgetattr(terminal->outer, &modes) == 0 &&
        (modes.c_lflag & ICANON) && has_input(terminal))
        terminal->wanted = true;
    terminal_take(terminal);
}

/* A program that has changed the modes means to read, so take the keyboard before its prompt. */
static void record_modes(struct terminal *terminal)
{
    struct termios modes;

    if (terminal->wanted || !terminal->inner->lax || tcgetattr(terminal->master, &modes) < 0 ||
        modes.c_lflag == terminal->inner->modes.c_lflag)
        return;
    terminal->wanted = true;
    terminal_take(terminal);
}

void terminal_step(struct terminal *terminal, const struct pollfd events[TERMINAL_EVENTS])
{
    if (events[0].revents || events[1].revents)
        record_modes(terminal);
    output_step(&terminal->output, events);
    if (events[2].revents & (POLLHUP | POLLERR)) {
        terminal->hung_up = true;
        output_close(&terminal->output);
        close_fd(&terminal->master);
        terminal->typed_length = 0;
    } else if (events[2].revents && terminal->taken && !terminal->typed_length) {
        read_keys(terminal);
    } else if (events[2].revents && !terminal->taken) {
        terminal->next_poll = deadline_in(POLL_INTERVAL);
    }
    if (terminal->typed_length)
        pass_keys(terminal);
    if (terminal->next_poll != NEVER && now() >= terminal->next_poll)
        poll_terminal(terminal);
}

void terminal_close(struct terminal *terminal)
{
    terminal_release(terminal);
    output_close(&terminal->output);
    close_fd(&terminal->master);
    close_fd(&terminal->outer);
}
