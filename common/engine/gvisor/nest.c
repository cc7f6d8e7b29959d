#include "engine/gvisor/nest.h"

#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/file.h"
#include "base/id-map.h"
#include "core/seccomp/program.h"

static int map_ids(pid_t child, bool many_ids)
{
    if (!many_ids)
        return id_map_single(child, 0, geteuid(), 0, getegid());
    AUTO_FREE char *uids = id_map_same(USER_IDS), *gids = id_map_same(GROUP_IDS);

    return id_map_write(child, USER_IDS, uids) < 0 ? -1 : id_map_write(child, GROUP_IDS, gids);
}

static bool handshake(int socket, bool send_first)
{
    char byte = 0;

    return (!send_first || write(socket, &byte, 1) == 1) && read(socket, &byte, 1) == 1;
}

/* The caller's soft limits are for the command, which gets them from our init. */
static void lift_soft_limits(void)
{
    static const int resources[] = {RLIMIT_AS, RLIMIT_CPU, RLIMIT_DATA, RLIMIT_FSIZE};
    struct rlimit limit;

    for (size_t i = 0; i < COUNT(resources); i++)
        if (getrlimit(resources[i], &limit) == 0)
            setrlimit(resources[i], &(struct rlimit){limit.rlim_max, limit.rlim_max});
}

/* A process can have only one seccomp listener, and init's fix-up thread or a sandbox around sbx
 * may hold it. The listener that this makes stops counting when it is closed. */
static bool can_have_listener(void)
{
    struct sock_filter allow = RETURN(SECCOMP_RET_ALLOW);
    AUTO_CLOSE int listener =
        (int)syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, SECCOMP_FILTER_FLAG_NEW_LISTENER,
                     &(struct sock_fprog){1, &allow});

    return listener >= 0;
}

/* Systrap fails on the EBUSY of a second listener. This filter gives the EINVAL of a kernel without
 * listeners, on which it uses futexes. */
static int refuse_listeners(void)
{
    struct sock_filter rules[] = {
        LOAD(nr),
        JUMP(BPF_JEQ, SYS_seccomp, 0, 3),
        LOAD(args[1]),
        JUMP(BPF_JSET, SECCOMP_FILTER_FLAG_NEW_LISTENER, 0, 1),
        RETURN(SECCOMP_RET_ERRNO | EINVAL),
        RETURN(SECCOMP_RET_ALLOW),
    };

    return prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){COUNT(rules), rules});
}

static _Noreturn void exec_runsc(char **arguments, int input, int messages, int sync_socket)
{
    sigset_t none;

    sigemptyset(&none);
    /* Our parent can write the id maps only if we are dumpable. Nothing untrusted runs yet. */
    if (prctl(PR_SET_DUMPABLE, 1) < 0 || !handshake(sync_socket, true))
        _exit(STATUS_FAILED);
    lift_soft_limits();
    if (dup2(input < 0 ? open("/dev/null", O_RDONLY) : input, STDIN_FILENO) >= 0 &&
        dup2(messages, STDOUT_FILENO) >= 0 && dup2(messages, STDERR_FILENO) >= 0 &&
        close_range(STDERR_FILENO + 1, ~0U, CLOSE_RANGE_CLOEXEC) == 0 && setsid() >= 0 &&
        sigprocmask(SIG_SETMASK, &none, NULL) == 0 &&
        (can_have_listener() || refuse_listeners() == 0))
        execve(arguments[0], arguments, (char *[]){NULL});
    dprintf(messages, "cannot execute it: %s\n", strerror(errno));
    _exit(STATUS_FAILED);
}

pid_t nest_spawn(char **arguments, int input, int messages, bool many_ids, struct error *error)
{
    int sync_socket[2];

    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, sync_socket) < 0)
        return fail_errno(error, "cannot make a socket");
    AUTO_CLOSE int ours = sync_socket[0];
    pid_t child = (pid_t)syscall(SYS_clone, CLONE_NEWUSER | CLONE_NEWNS | SIGCHLD, 0, 0, 0, 0);

    if (child == 0) {
        close(ours);
        exec_runsc(arguments, input, messages, sync_socket[1]);
    }
    close_fd(&sync_socket[1]);
    if (child < 0)
        return fail_errno(error, "cannot make a user namespace for gVisor within the jail's");
    if (!handshake(ours, false) || map_ids(child, many_ids) < 0 || write(ours, "", 1) != 1)
        return fail_errno(error, "cannot map ids for gVisor");
    return child;
}
