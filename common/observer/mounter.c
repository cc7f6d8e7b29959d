/* The mounter: a child of init that makes the new file systems of --nested.
 *
 * It keeps the capabilities of the jail's user namespace, to enter the caller's namespaces. For
 * each call it forks a child, which takes the caller's ids and capabilities before it mounts. So
 * the kernel still decides whether the caller may mount there. */
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/openat2.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/fsuid.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/file.h"
#include "base/jobs.h"
#include "base/proc.h"
#include "base/socket.h"
#include "core/jail/capabilities.h"
#include "core/jail/stage.h"
#include "observer/fixup.h"
#include "observer/nested.h"

/* These start empty, or show only what belongs to the caller's own namespaces. */
static const char *const types[] = {"devpts", "mqueue", "proc", "tmpfs"};

enum { AT_USER, AT_MOUNTS, AT_IPC, AT_PIDS, AT_ROOT, AT_CWD, PLACE_COUNT };

static const char *const place_links[PLACE_COUNT] = {"ns/user", "ns/mnt", "ns/ipc",
                                                     "ns/pid",  "root",   "cwd"};

struct request {
    struct seccomp_notif call;
    char type[PATH_MAX], source[PATH_MAX], target[PATH_MAX], options[PATH_MAX];
    int target_fd; /* what `target` names as self/fd/N, or starts from; or -1 */

    /* For openat2(). The child sends a descriptor with O_PATH into the first socket. */
    struct open_how how;
    int sockets[2];

    /* The caller's. */
    int places[PLACE_COUNT];
    uid_t uid;
    gid_t gid;
    uint64_t capabilities;
};

static void request_free(struct request *request)
{
    close_fd(&request->target_fd);
    close_fd(&request->sockets[0]);
    close_fd(&request->sockets[1]);
    for (size_t i = 0; i < PLACE_COUNT; i++)
        close_fd(&request->places[i]);
}

static int read_text(const struct request *request, unsigned argument, char text[PATH_MAX])
{
    errno = EFAULT;
    return call_read_text(&request->call, request->call.data.args[argument], text) ? 0 : -1;
}

static int open_callers_fd(const struct request *request, int fd)
{
    AUTO_FREE char *name = fd == AT_FDCWD ? xstrdup("cwd") : xasprintf("fd/%d", fd);
    AUTO_FREE char *path = proc_path((pid_t)request->call.pid, name);

    return open(path, O_PATH | O_CLOEXEC);
}

/* Sandboxes mount on /proc/self/fd/N, and "self" will be our child. */
static int translate_target(struct request *request)
{
    char *link = strstr(request->target, "self/fd/"), *rest;

    if (!link)
        return 0;
    char *number = link + strlen("self/fd/");
    const int room = (int)(request->target + PATH_MAX - number);

    request->target_fd = open_callers_fd(request, (int)strtol(number, &rest, 10));
    if (request->target_fd < 0)
        return -1;
    AUTO_FREE char *tail = xstrdup(rest);

    errno = ENAMETOOLONG;
    return snprintf(number, (size_t)room, "%d%s", request->target_fd, tail) < room ? 0 : -1;
}

static bool is_allowed(const struct request *request)
{
    for (size_t i = 0; i < COUNT(types); i++)
        if (streq(request->type, types[i]))
            /* fsmount() would give a procfs no masks. */
            return request->call.data.nr == SYS_mount || !streq(request->type, "proc");
    return false;
}

/* Only for an open that creates nothing and gives no file's content. */
static int read_open_arguments(struct request *request)
{
    const uint64_t harmless = O_CLOEXEC | O_DIRECTORY | O_NOCTTY | O_NOFOLLOW | O_NONBLOCK | O_PATH;
    const __u64 *arguments = request->call.data.args;
    const struct open_how *how = &request->how;

    if (arguments[3] != sizeof(*how) ||
        !call_read(&request->call, arguments[2], &request->how, sizeof(*how)) ||
        (how->flags & ~harmless) || !(how->flags & (O_PATH | O_DIRECTORY)) ||
        !(how->resolve & RESOLVE_IN_ROOT)) {
        errno = ENOSYS;
        return -1;
    }
    if (read_text(request, 1, request->target) < 0 ||
        (request->target_fd = open_callers_fd(request, (int)arguments[0])) < 0)
        return -1;
    return socket_pair(&request->sockets[0], &request->sockets[1]);
}

static int read_arguments(struct request *request)
{
    const bool is_mount = request->call.data.nr == SYS_mount;

    if (request->call.data.nr == SYS_openat2)
        return read_open_arguments(request);
    if (read_text(request, is_mount ? 2 : 0, request->type) < 0)
        return -1;
    errno = EPERM;
    if (!is_allowed(request))
        return -1;
    if (is_mount &&
        (read_text(request, 0, request->source) < 0 || read_text(request, 1, request->target) < 0 ||
         read_text(request, 4, request->options) < 0 || translate_target(request) < 0))
        return -1;
    return 0;
}

/* The last of the four ids on a line of /proc/PID/status, which is the one for files. */
static unsigned file_id(const char *line)
{
    unsigned long id = 0;

    for (int i = 0; i < 4; i++)
        id = strtoul(line, (char **)&line, 10);
    return (unsigned)id;
}

static int examine_caller(struct request *request)
{
    const pid_t task = (pid_t)request->call.pid;
    AUTO_FREE char *status = proc_read(task, "status");
    const char *uids = keyed_text(status, "Uid"), *gids = keyed_text(status, "Gid");
    const char *capabilities = keyed_text(status, "CapEff");

    errno = ESRCH;
    if (!uids || !gids || !capabilities)
        return -1;
    request->uid = file_id(uids);
    request->gid = file_id(gids);
    request->capabilities = strtoull(capabilities, NULL, 16);
    for (size_t i = 0; i < PLACE_COUNT; i++) {
        AUTO_FREE char *path = proc_path(task, place_links[i]);

        request->places[i] = open(path, (i < AT_ROOT ? O_RDONLY : O_PATH) | O_CLOEXEC);
        if (request->places[i] < 0)
            return -1;
    }
    /* If the caller still waits, its number has not gone to another task. */
    return ioctl(fixup.listener, SECCOMP_IOCTL_NOTIF_ID_VALID, &request->call.id);
}

static int become_caller(const struct request *request)
{
    const int *places = request->places;

    if (setns(places[AT_MOUNTS], CLONE_NEWNS) < 0 || setns(places[AT_IPC], CLONE_NEWIPC) < 0 ||
        fchdir(places[AT_ROOT]) < 0 || chroot(".") < 0 || fchdir(places[AT_CWD]) < 0)
        return -1;
    setfsgid(request->gid);
    setfsuid(request->uid);
    /* This fails if the caller has no user namespace of its own. */
    if (setns(places[AT_USER], CLONE_NEWUSER) < 0) {
        errno = EPERM;
        return -1;
    }
    /* A change of ids resets this flag. */
    if (prctl(PR_SET_DUMPABLE, 0) < 0)
        return -1;
    return capabilities_set(request->capabilities, request->capabilities, 0);
}

static int mount_proc(const struct request *request, const struct identity *identity)
{
    errno = EINVAL;
    AUTO_CLOSE int tree = *request->options ? -1 : fresh_proc_open(identity);

    if (tree < 0 || become_caller(request) < 0)
        return -1;
    /* Only to have the kernel check the caller's right over its PID namespace. */
    AUTO_CLOSE int context = fsopen("proc", FSOPEN_CLOEXEC);

    if (context < 0 || fsconfig(context, FSCONFIG_CMD_CREATE, NULL, NULL, 0) < 0 ||
        ((request->call.data.args[3] & MS_RDONLY) && mount_set_read_only(tree) < 0))
        return -1;
    return move_mount(tree, "", AT_FDCWD, request->target,
                      MOVE_MOUNT_F_EMPTY_PATH | MOVE_MOUNT_T_SYMLINKS);
}

static int open_context(const struct request *request)
{
    const unsigned flags = (unsigned)request->call.data.args[1];
    AUTO_CLOSE int context = fsopen(request->type, flags);

    return context < 0 ? -1 : call_return_fd(&request->call, context, flags & FSOPEN_CLOEXEC);
}

static int open_in_root(const struct request *request)
{
    const struct open_how *how = &request->how;
    /* The links in /proc/self would lead to our own files. */
    AUTO_CLOSE int fd = open_resolved(request->target_fd, request->target, (int)how->flags,
                                      (unsigned)how->resolve | RESOLVE_NO_MAGICLINKS);

    if (fd < 0)
        return -1;
    return how->flags & O_PATH ? socket_send(request->sockets[0], "", 1, &fd, 1)
                               : call_return_fd(&request->call, fd, how->flags & O_CLOEXEC);
}

/* The listener cannot pass on a descriptor with O_PATH, so the caller is made to receive it from a
 * socket. If a debugger has the caller already, the call fails as if the kernel lacked it. */
static void return_path_fd(const struct request *request)
{
    const struct seccomp_notif *call = &request->call;
    struct task caller = {.id = (pid_t)call->pid};
    bool is_seized = syscall(SYS_ptrace, PTRACE_SEIZE, caller.id, 0, PTRACE_O_TRACESYSGOOD) == 0;
    int socket = is_seized ? call_add_fd(call, request->sockets[1]) : -1;

    if (is_seized)
        task_interrupt(&caller);
    call_answer(call, ENOSYS);
    if (socket >= 0 && task_await(&caller))
        inject_return_fd(call, socket, request->how.flags & O_CLOEXEC);
    while (is_seized && ptrace(PTRACE_DETACH, caller.id, NULL, NULL) < 0 &&
           waitpid(caller.id, NULL, __WALL) > 0)
        continue;
}

static int act_for_caller(const struct request *request, const struct identity *identity)
{
    const __u64 *arguments = request->call.data.args;

    if (streq(request->type, "proc"))
        return mount_proc(request, identity);
    if (become_caller(request) < 0)
        return -1;
    if (request->call.data.nr == SYS_fsopen)
        return open_context(request);
    if (request->call.data.nr == SYS_openat2)
        return open_in_root(request);
    return mount(arguments[0] ? request->source : NULL, request->target, request->type,
                 arguments[3], request->options);
}

/* Returns an errno, or 0. */
static int carry_out(struct request *request, const struct identity *identity)
{
    int status;

    if (read_arguments(request) < 0 || examine_caller(request) < 0 ||
        setns(request->places[AT_PIDS], CLONE_NEWPID) < 0)
        return errno;
    pid_t child = fork();

    if (child == 0)
        _exit(act_for_caller(request, identity) < 0 ? errno ?: EPERM : 0);
    if (child < 0 || waitpid(child, &status, 0) < 0)
        return errno;
    return WIFEXITED(status) ? WEXITSTATUS(status) : EINTR;
}

_Noreturn void mounter_serve(const struct jail_plan *plan, int socket)
{
    struct error ignored;

    prctl(PR_SET_NAME, HELPER_TITLE);
    if (close_all_but(0, &socket, 1) < 0 || prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) < 0 ||
        filter_load(plan->filter, &ignored) < 0)
        _exit(STATUS_FAILED);
    for (;;) {
        AUTO(request_free) struct request request = {.target_fd = -1, .sockets = {-1, -1}};

        memset(request.places, -1, sizeof(request.places));
        if (socket_receive(socket, &request.call, sizeof(request.call), &fixup.listener, 1) !=
            sizeof(request.call))
            _exit(STATUS_FAILED);
        int number = carry_out(&request, plan->identity);

        /* Never call_answer() with 0, which would let the call continue. */
        if (number)
            call_answer(&request.call, number);
        else if (request.call.data.nr == SYS_mount)
            call_skip(&request.call);
        else if (request.how.flags & O_PATH)
            return_path_fd(&request);
        close_fd(&fixup.listener);
    }
}
