#include "jail/program.h"

#include <sys/wait.h>
#include <unistd.h>

bool program_obey(struct order order, pid_t program, int terminal)
{
    pid_t group = getpgid(program);

    switch (order.type) {
    case ORDER_SIGNAL_PROGRAM:
        kill(program, order.value);
        return true;
    case ORDER_SIGNAL_GROUP:
        /* It may have joined ours, whose number kill() would read as "everyone". */
        kill(group <= 1 ? 0 : -group, order.value);
        return true;
    case ORDER_SIGNAL_EVERYONE:
        kill(-1, order.value);
        return true;
    case ORDER_FOREGROUND:
        if (tcgetpgrp(terminal) == getpgrp())
            tcsetpgrp(terminal, group);
        return true;
    default:
        return false;
    }
}

bool program_reap(pid_t program, enum packet_type *type, int *value)
{
    int status;

    for (pid_t child; (child = waitpid(-1, &status, WNOHANG | WUNTRACED | WCONTINUED | __WALL));) {
        if (child < 0)
            return false;
        if (child != program)
            continue;
        *type = WIFEXITED(status) || WIFSIGNALED(status) ? PACKET_ENDED : PACKET_STOPPED;
        *value = *type == PACKET_ENDED ? status : WIFSTOPPED(status) ? WSTOPSIG(status) : 0;
        return true;
    }
    return false;
}

void program_end_others(void)
{
    kill(-1, SIGKILL);
    while (waitpid(-1, NULL, __WALL) > 0)
        continue;
}
