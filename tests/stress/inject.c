/* Makes one system call of a command fail, or lists those that could be.
 *
 *   inject LOG COMMAND...                                   list
 *   inject -f PROCESS CALL NTH ERRNO LOG COMMAND...         fail the NTH such CALL
 *
 * PROCESS is a line of descent: 0 is the command, and 0.2 its second child. The command is
 * followed from its first fcntl(), which opens main(), and each descendant until it executes.
 * LOG gets "PROCESS CALL NTH [PATH]" for each call listed, or for the one that failed.
 *
 * A seccomp injector would need no_new_privs, and so hide a runner that left it unset. */
#include <elf.h>
#include <sched.h>
#include <seccomp.h>
#include <signal.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/user.h>
#include <sys/wait.h>
#include <unistd.h>

enum { MOST_PROCESSES = 256, MOST_CALLS = 1024, STATUS_BROKEN = 99 };

static struct process {
    pid_t pid;
    char name[64]; /* empty until its parent has told of it */
    unsigned children, counts[MOST_CALLS];
    bool stopped_once, executed, failing;
} processes[MOST_PROCESSES];

static struct {
    const char *process;
    int call, number;
    unsigned nth;
    bool done;
} fault;

static FILE *log_file;
static bool in_main;

static _Noreturn void die(const char *what)
{
    perror(what);
    exit(STATUS_BROKEN);
}

static struct process *find(pid_t pid)
{
    for (struct process *process = processes; process < processes + MOST_PROCESSES; process++)
        if (!process->pid || process->pid == pid) {
            process->pid = pid;
            return process;
        }
    die("too many processes");
}

/* On entry the call is skipped, and on exit it gets its result. */
static void tamper(pid_t pid, bool entering)
{
    struct user_regs_struct registers;
    struct iovec all = {&registers, sizeof(registers)};

    ptrace(PTRACE_GETREGSET, pid, NT_PRSTATUS, &all);
#ifdef __x86_64__
    if (entering)
        registers.orig_rax = -1ULL;
    else
        registers.rax = -(unsigned long long)fault.number;
#else
    if (entering)
        ptrace(PTRACE_SETREGSET, pid, NT_ARM_SYSTEM_CALL, &(struct iovec){&(int){-1}, sizeof(int)});
    else
        registers.regs[0] = -(unsigned long long)fault.number;
#endif
    ptrace(PTRACE_SETREGSET, pid, NT_PRSTATUS, &all);
}

/* Whichever of the first two arguments reads as text. It is only a help to the reader. */
static void log_call(const struct process *process, const struct __ptrace_syscall_info *info)
{
    char *call = seccomp_syscall_resolve_num_arch(SCMP_ARCH_NATIVE, (int)info->entry.nr);
    char text[160] = "";

    for (int i = 0; i < 2 && !*text; i++) {
        // NOLINTNEXTLINE(performance-no-int-to-ptr)
        struct iovec theirs = {(void *)(uintptr_t)info->entry.args[i], sizeof(text) - 1};

        process_vm_readv(process->pid, &(struct iovec){text, sizeof(text) - 1}, 1, &theirs, 1, 0);
        for (const char *c = text; *c; c++)
            if (*c < ' ' || *c > '~')
                *text = '\0';
    }
    if (call)
        fprintf(log_file, "%s %s ", process->name, call);
    else
        fprintf(log_file, "%s %d ", process->name, (int)info->entry.nr);
    fprintf(log_file, "%u %s\n", process->counts[info->entry.nr], text);
    fflush(log_file);
    free(call);
}

static void at_call(struct process *process)
{
    struct __ptrace_syscall_info info = {0};

    ptrace(PTRACE_GET_SYSCALL_INFO, process->pid, sizeof(info), &info);
    if (process->failing) {
        tamper(process->pid, false);
        fault.done = true;
    }
    if (info.op != PTRACE_SYSCALL_INFO_ENTRY || info.entry.nr >= MOST_CALLS)
        return;
    in_main = in_main || info.entry.nr == SYS_fcntl || process != processes;
    if (!in_main)
        return;
    unsigned nth = ++process->counts[info.entry.nr];

    process->failing = fault.process && (int)info.entry.nr == fault.call && nth == fault.nth;
    if (process->failing || !fault.process)
        log_call(process, &info);
    if (process->failing)
        tamper(process->pid, true);
}

static void resume(const struct process *process, int signal)
{
    bool watched = !process->executed &&
                   (!fault.process || (!fault.done && strcmp(process->name, fault.process) == 0));

    ptrace(watched ? PTRACE_SYSCALL : PTRACE_CONT, process->pid, 0, signal);
}

static void at_birth(struct process *parent)
{
    unsigned long pid;

    if (ptrace(PTRACE_GETEVENTMSG, parent->pid, 0, &pid) < 0)
        return;
    struct process *child = find((pid_t)pid);
    char name[sizeof(child->name)];

    snprintf(name, sizeof(name), "%.48s.%u", parent->name, ++parent->children);
    memcpy(child->name, name, sizeof(name));
    child->executed = parent->executed;
    if (child->stopped_once)
        resume(child, 0);
}

static void at_stop(struct process *process, int status)
{
    int event = status >> 16, signal = 0;

    if (!process->stopped_once)
        process->stopped_once = true;
    else if (WSTOPSIG(status) == (SIGTRAP | 0x80))
        at_call(process);
    else if (event == PTRACE_EVENT_EXEC)
        process->executed = process != processes;
    else if (event)
        at_birth(process);
    else
        signal = WSTOPSIG(status);
    if (*process->name)
        resume(process, signal);
}

/* Two stops for each call are several times cheaper on one processor. */
static void stay_on_one_processor(void)
{
    cpu_set_t one;

    CPU_ZERO(&one);
    CPU_SET((size_t)sched_getcpu(), &one);
    sched_setaffinity(0, sizeof(one), &one);
}

static pid_t start(char **command)
{
    const long options = PTRACE_O_EXITKILL | PTRACE_O_TRACESYSGOOD | PTRACE_O_TRACEEXEC |
                         PTRACE_O_TRACECLONE | PTRACE_O_TRACEFORK | PTRACE_O_TRACEVFORK;
    pid_t pid = fork();

    if (pid == 0) {
        if (ptrace(PTRACE_TRACEME, 0, 0, 0) == 0 && raise(SIGSTOP) == 0)
            execvp(*command, command);
        die(*command);
    }
    if (pid < 0 || waitpid(pid, NULL, 0) < 0 || ptrace(PTRACE_SETOPTIONS, pid, 0, options) < 0)
        die("cannot trace");
    processes[0] = (struct process){.pid = pid, .name = "0", .stopped_once = true};
    resume(processes, 0);
    return pid;
}

int main(int argc, char **argv)
{
    int status, result = STATUS_BROKEN;

    if (argc > 7 && strcmp(argv[1], "-f") == 0) {
        fault.process = argv[2];
        fault.call = (int)strtol(argv[3], NULL, 10) ?: seccomp_syscall_resolve_name(argv[3]);
        fault.nth = (unsigned)strtoul(argv[4], NULL, 10);
        fault.number = (int)strtol(argv[5], NULL, 10);
        argv += 5;
    }
    if (argc < 3 || !(log_file = fopen(argv[1], "we")))
        die("usage: inject [-f PROCESS CALL NTH ERRNO] LOG COMMAND...");
    stay_on_one_processor();
    pid_t command = start(argv + 2);

    /* Until the last has gone, so that a survivor shows as a hang. */
    for (pid_t pid; (pid = waitpid(-1, &status, __WALL)) > 0;) {
        if (WIFSTOPPED(status))
            at_stop(find(pid), status);
        else if (pid == command)
            result = WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
    }
    return result;
}
