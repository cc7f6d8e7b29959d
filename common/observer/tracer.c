/* The tracer of --explain uses ptrace. Seccomp notifications would be faster, but a signal makes a
 * call that waits for one fail with EINTR, which no shell expects of stat() or fork(). And with no
 * filter that depends on it, the tracer can exit at any time. */
#include "observer/observer.h"

#include <sched.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/denial-event.h"
#include "base/file.h"
#include "base/jobs.h"
#include "base/socket.h"
#include "observer/parts.h"

enum { CALL_STOP = SIGTRAP | 0x80, SLOTS = 4096 };

static pid_t tracer;

/* The calls under way, by task. Of two tasks that share a slot, one call goes unseen. */
static struct seccomp_notif *calls;

static long raw_ptrace(int request, pid_t task, unsigned long address, unsigned long data)
{
    return syscall(SYS_ptrace, request, task, address, data);
}

/* When the tracer exits, the kernel detaches every task. */
static _Noreturn void stop_tracing(const struct jail_plan *plan)
{
    denial_event_send(plan->denial_socket, DENIED_UNTRACED, "");
    _exit(0);
}

/* A task can have only one tracer. Leak checkers start theirs with CLONE_UNTRACED. */
static bool starts_to_trace(const struct seccomp_data *call)
{
    return call->nr == SYS_ptrace || (call->nr == SYS_clone && (call->args[0] & CLONE_UNTRACED));
}

static void on_call_stop(const struct jail_plan *plan, pid_t task)
{
    struct seccomp_notif *call = &calls[task % SLOTS];
    struct __ptrace_syscall_info info;

    if (raw_ptrace(PTRACE_GET_SYSCALL_INFO, task, sizeof(info), (uintptr_t)&info) <= 0)
        return;
    if (info.op == PTRACE_SYSCALL_INFO_ENTRY) {
        call->pid = (uint32_t)task;
        call->data = (struct seccomp_data){.nr = (int)info.entry.nr, .arch = info.arch};
        memcpy(call->data.args, info.entry.args, sizeof(call->data.args));
        if (starts_to_trace(&call->data))
            stop_tracing(plan);
    } else if (info.op == PTRACE_SYSCALL_INFO_EXIT && call->pid == (uint32_t)task) {
        syscall_log(plan, call, info.exit.is_error ? (int)-info.exit.rval : 0);
        call->pid = 0;
    }
}

static void follow(const struct jail_plan *plan)
{
    int status;

    for (pid_t task; (task = waitpid(-1, &status, __WALL)) > 0;) {
        int signal = WSTOPSIG(status), event = status >> 16;

        if (!WIFSTOPPED(status))
            continue;
        if (signal == CALL_STOP)
            on_call_stop(plan, task);
        /* The call's arguments lay in the memory that the exec has just replaced. */
        if (event == PTRACE_EVENT_EXEC)
            calls[task % SLOTS].pid = 0;
        if (event == PTRACE_EVENT_STOP && signal != SIGTRAP)
            raw_ptrace(PTRACE_LISTEN, task, 0, 0);
        else
            raw_ptrace(PTRACE_SYSCALL, task, 0,
                       event || signal == CALL_STOP ? 0 : (unsigned)signal);
    }
}

static _Noreturn void trace(struct jail_plan plan, int socket)
{
    const unsigned options = PTRACE_O_TRACESYSGOOD | PTRACE_O_TRACEEXEC | PTRACE_O_TRACECLONE |
                             PTRACE_O_TRACEFORK | PTRACE_O_TRACEVFORK;
    pid_t program;

    prctl(PR_SET_NAME, HELPER_TITLE);
    socket = dup2(socket, STDIN_FILENO);
    plan.denial_socket = dup2(plan.denial_socket, STDOUT_FILENO);
    close_range(STDERR_FILENO, ~0U, 0);
    calls = xcalloc(SLOTS, sizeof(*calls));
    if (recv(socket, &program, sizeof(program), 0) != sizeof(program) ||
        raw_ptrace(PTRACE_SEIZE, program, 0, options) < 0)
        stop_tracing(&plan);
    close(socket);
    follow(&plan);
    for (;;)
        pause();
}

static int tracer_start(const struct jail_plan *plan, struct error *error)
{
    AUTO_CLOSE int ours = -1;
    AUTO_CLOSE int theirs = -1;

    /* A fork with no exit signal, by which state/usage.c recognises the tracer. */
    if (socket_pair(&ours, &theirs) < 0 ||
        (tracer = (pid_t)syscall(SYS_clone, 0, NULL, NULL, NULL, NULL)) < 0)
        return fail_errno(error, "cannot start a process for --explain");
    if (tracer == 0)
        trace(*plan, theirs);
    return take_fd(&ours);
}

/* This process still shares init's memory, so init is briefly dumpable. No program runs yet. */
static void tracer_attach(int socket)
{
    pid_t self = getpid();

    prctl(PR_SET_PTRACER, tracer);
    prctl(PR_SET_DUMPABLE, 1);
    if (socket_send(socket, &self, sizeof(self), NULL, 0) == 0)
        recv(socket, &self, sizeof(self), 0);
    prctl(PR_SET_DUMPABLE, 0);
}

static void tracer_check(const struct jail_plan *plan)
{
    if (plan->denial_socket && waitpid(tracer, NULL, WNOHANG | __WALL) != 0)
        denial_event_send(plan->denial_socket, DENIED_UNTRACED, "");
}

pid_t tracer_process(void)
{
    return tracer;
}

const struct jail_tracer explain_tracer = {tracer_start, tracer_attach, tracer_check};
