#include "core/jail/program.h"

#include <fcntl.h>
#include <sys/wait.h>
#include <termios.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/signals.h"
#include "core/jail/descendants.h"

static bool is_exec_shim;
static int ending_signal; /* the terminating signal sent to all, or to an exec session; or 0 */

void program_keep_descendants(void)
{
    is_exec_shim = true;
    ending_signal = 0;
    descendants_track();
}

static void signal_everyone(int signal)
{
    if (signal_asks_to_end(signal))
        ending_signal = signal;
    if (is_exec_shim)
        descendants_signal(signal);
    else
        kill(-1, signal);
}

bool program_handle_request(struct init_request request, pid_t program, int terminal)
{
    pid_t group = getpgid(program);
    bool is_for_one =
        request.type == REQUEST_SIGNAL_PROGRAM || request.type == REQUEST_SIGNAL_GROUP;

    if (!program && is_for_one) {
        if (signal_asks_to_end(request.value))
            signal_everyone(request.value);
        return true;
    }
    if (is_exec_shim && is_for_one && signal_asks_to_end(request.value))
        ending_signal = request.value;
    switch (request.type) {
    case REQUEST_SIGNAL_PROGRAM:
        kill(program, request.value);
        return true;
    case REQUEST_SIGNAL_GROUP:
        /* The program may have joined our group, 1, and kill(-1) would signal every process. */
        kill(group <= 1 ? 0 : -group, request.value);
        return true;
    case REQUEST_SIGNAL_EVERYONE:
        signal_everyone(request.value);
        return true;
    case REQUEST_PAUSE:
        signal_everyone(request.value ? SIGSTOP : SIGCONT);
        return true;
    case REQUEST_FOREGROUND:
        if (program && tcgetpgrp(terminal) == getpgrp())
            tcsetpgrp(terminal, group);
        return true;
    default:
        return false;
    }
}

/* Only waitid() tells a ptrace stop from a job stop. Init traces tasks to rename under --cow. */
pid_t program_wait(int *status, int options)
{
    siginfo_t info = {0};

    do {
        info.si_pid = 0;
        if (waitid(P_ALL, 0, &info, WEXITED | WNOHANG | __WALL | options) < 0)
            return -1;
    } while (info.si_pid && info.si_code == CLD_TRAPPED);
    *status = info.si_code == CLD_EXITED      ? W_EXITCODE(info.si_status, 0)
              : info.si_code == CLD_STOPPED   ? W_STOPCODE(info.si_status)
              : info.si_code == CLD_CONTINUED ? __W_CONTINUED
                                              : W_EXITCODE(0, info.si_status);
    return info.si_pid;
}

bool program_reap(pid_t program, enum init_event_type *type, int *value)
{
    int status;

    for (pid_t child; (child = program_wait(&status, WSTOPPED | WCONTINUED));) {
        if (child < 0) {
            *type = INIT_ENDED;
            *value = W_EXITCODE(0, ending_signal);
            return !program && ending_signal;
        }
        if (child != program)
            continue;
        *type = WIFEXITED(status) || WIFSIGNALED(status) ? INIT_ENDED : INIT_STOPPED;
        *value = *type == INIT_ENDED ? status : WIFSTOPPED(status) ? WSTOPSIG(status) : 0;
        return true;
    }
    return false;
}

void program_leave_terminal(int *terminal)
{
    struct termios modes;

    if (tcgetattr(*terminal, &modes) == 0) {
        modes.c_oflag &= ~(tcflag_t)OPOST;
        tcsetattr(*terminal, TCSANOW, &modes);
        tcsetpgrp(*terminal, getpgrp());
    }
    close_fd(terminal);
}

void program_end_others(void)
{
    if (is_exec_shim && ending_signal)
        descendants_end();
    if (is_exec_shim)
        return;
    kill(-1, SIGKILL);
    while (waitpid(-1, NULL, __WALL) > 0)
        continue;
}

struct consumption program_use(void)
{
    struct rusage usage = {0};

    getrusage(RUSAGE_CHILDREN, &usage);
    return (struct consumption){from_timeval(usage.ru_utime) + from_timeval(usage.ru_stime),
                                (uint64_t)usage.ru_maxrss * 1024};
}

void program_forget_signals(struct inherited *inherited)
{
    struct sigaction action;

    sigemptyset(&inherited->blocked);
    inherited->ignores_children = false;
    for (int number = 1; number < NSIG; number++)
        if (sigaction(number, NULL, &action) == 0 && action.sa_handler == SIG_IGN)
            signal(number, SIG_DFL);
}

void program_wake_on(int socket)
{
    if (fcntl(socket, F_SETOWN, getpid()) == 0 && fcntl(socket, F_SETSIG, SIGCONT) == 0)
        fcntl(socket, F_SETFL, fcntl(socket, F_GETFL) | O_ASYNC);
}
