/* Init while the program runs. */
#include "jail/init.h"

#include <errno.h>
#include <poll.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

static void tell(int socket, enum packet_type type, int value)
{
    if (packet_send(socket, &(struct packet){.type = type, .value = value}, NULL, 0) < 0)
        _exit(STATUS_FAILED);
}

static void obey(int socket, pid_t program, int terminal)
{
    pid_t group = getpgid(program);
    struct order order;

    if (recv(socket, &order, sizeof(order), 0) != sizeof(order))
        _exit(STATUS_FAILED);
    switch (order.type) {
    case ORDER_SIGNAL_PROGRAM:
        kill(program, order.value);
        break;
    case ORDER_SIGNAL_GROUP:
        /* It may have joined ours, whose number kill() would read as "everyone". */
        kill(group <= 1 ? 0 : -group, order.value);
        break;
    case ORDER_SIGNAL_EVERYONE:
        kill(-1, order.value);
        break;
    case ORDER_FOREGROUND:
        if (tcgetpgrp(terminal) == getpgrp())
            tcsetpgrp(terminal, group);
        break;
    default:
        _exit(STATUS_FAILED);
    }
}

/* Returns whether the program has ended, and then its wait status in `status`. */
static bool reap(int socket, int children, pid_t program, int *status)
{
    struct signalfd_siginfo signal;
    pid_t child;

    if (read(children, &signal, sizeof(signal)) < 0 && errno != EAGAIN)
        _exit(STATUS_FAILED);
    while ((child = waitpid(-1, status, WNOHANG | WUNTRACED | WCONTINUED | __WALL)) > 0) {
        if (child != program)
            continue;
        if (WIFEXITED(*status) || WIFSIGNALED(*status))
            return true;
        tell(socket, PACKET_STOPPED, WIFSTOPPED(*status) ? WSTOPSIG(*status) : 0);
    }
    return false;
}

/* Our exit would end them too, but their CPU time counts only if we wait for them. */
static void end_others(void)
{
    kill(-1, SIGKILL);
    while (waitpid(-1, NULL, __WALL) > 0)
        continue;
}

void init_serve(int socket, int children, pid_t program, const struct stdio *stdio)
{
    struct pollfd events[] = {{.fd = socket, .events = POLLIN}, {.fd = children, .events = POLLIN}};
    int status = 0;

    do {
        if (TEMP_FAILURE_RETRY(poll(events, COUNT(events), -1)) < 0)
            _exit(STATUS_FAILED);
        if (events[0].revents)
            obey(socket, program, stdio->terminal);
    } while (!events[1].revents || !reap(socket, children, program, &status));
    end_others();
    stdio_return_offsets(stdio);
    tell(socket, PACKET_ENDED, status);
}
