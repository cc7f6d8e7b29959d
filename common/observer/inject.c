/* A process's current folder can be changed only by itself, and its descriptors only by itself or
 * while it waits for us. So a stopped task is made to run those calls, as a debugger would. */
#include <elf.h>
#include <fcntl.h>
#include <sys/auxv.h>
#include <sys/ptrace.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

#include "base/file.h"
#include "observer/fixup.h"

enum { RED_ZONE = 128, VDSO_SEARCHED = 8192, ARGUMENTS = 3 };

#if defined(__x86_64__)
static const unsigned char call_instruction[] = {0x0f, 0x05};
#define STACK_POINTER rsp
#define COUNTER rip
#define RESULT rax

static void set_call(struct user_regs_struct *registers, uint64_t at, long number, const long *with)
{
    registers->rip = at;
    registers->rax = (uint64_t)number;
    registers->orig_rax = UINT64_MAX; /* or the kernel would restart the call that was cut short */
    registers->rdi = (uint64_t)with[0];
    registers->rsi = (uint64_t)with[1];
    registers->rdx = (uint64_t)with[2];
}
#elif defined(__aarch64__)
static const unsigned char call_instruction[] = {0x01, 0x00, 0x00, 0xd4};
#define STACK_POINTER sp
#define COUNTER pc
#define RESULT regs[0]

static void set_call(struct user_regs_struct *registers, uint64_t at, long number, const long *with)
{
    registers->pc = at;
    registers->regs[8] = (uint64_t)number;
    for (size_t i = 0; i < ARGUMENTS; i++)
        registers->regs[i] = (uint64_t)with[i];
}
#endif

struct saved_task {
    pid_t id;
    uint64_t instruction; /* the address of a system call instruction */
    struct user_regs_struct registers;
    uint64_t blocked;
    int deferred_signal;

    /* What the calls take by address lies below the task's stack pointer. */
    struct iovec data, overwritten;
};

/* Every process has the same vDSO, at an address of its own. */
static uint64_t find_instruction(pid_t task)
{
    AUTO_FREE char *path = xasprintf("/proc/%d/auxv", task);
    size_t size = 0;
    AUTO_FREE Elf64_auxv_t *vector = (Elf64_auxv_t *)read_file(AT_FDCWD, path, 4096, &size);
    /* NOLINTNEXTLINE(performance-no-int-to-ptr): that is how the kernel tells it */
    const char *ours = (const char *)getauxval(AT_SYSINFO_EHDR);
    const char *found =
        ours ? memmem(ours, VDSO_SEARCHED, call_instruction, sizeof(call_instruction)) : NULL;

    for (size_t i = 0; found && i < size / sizeof(*vector); i++)
        if (vector[i].a_type == AT_SYSINFO_EHDR)
            return vector[i].a_un.a_val + (uint64_t)(found - ours);
    return 0;
}

static long move_registers(int request, pid_t task, struct user_regs_struct *registers)
{
    return syscall(SYS_ptrace, request, task, NT_PRSTATUS,
                   &(struct iovec){registers, sizeof(*registers)});
}

static long move_mask(int request, pid_t task, const uint64_t *mask)
{
    return syscall(SYS_ptrace, request, task, sizeof(*mask), mask);
}

static bool write_memory(const struct saved_task *task, const void *data)
{
    const struct iovec ours = {(void *)data, task->data.iov_len};

    return process_vm_writev(task->id, &ours, 1, &task->data, 1, 0) == (ssize_t)ours.iov_len;
}

/* Saves the task's state, and blocks its signals so that no handler runs with our registers. */
static bool save_task(struct saved_task *task, pid_t id, const void *data, size_t size)
{
    *task = (struct saved_task){.id = id, .instruction = find_instruction(id)};
    if (!task->instruction || move_registers(PTRACE_GETREGSET, id, &task->registers) < 0 ||
        move_mask(PTRACE_GETSIGMASK, id, &task->blocked) < 0)
        return false;
    AUTO_FREE char *old = xcalloc(size, 1);

    /* NOLINTNEXTLINE(performance-no-int-to-ptr): an address in the task */
    task->data = (struct iovec){(void *)(task->registers.STACK_POINTER - RED_ZONE - size), size};
    if (process_vm_readv(id, &(struct iovec){old, size}, 1, &task->data, 1, 0) != (ssize_t)size ||
        !write_memory(task, data))
        return false;
    task->overwritten = (struct iovec){take_pointer(&old), size};
    move_mask(PTRACE_SETSIGMASK, id, &(uint64_t){UINT64_MAX});
    return true;
}

/* Runs the task to a system call stop if `to_call`, else to an interrupt stop. SIGSTOP cannot be
 * blocked, so it is deferred. A signal from the kernel means that the task could not make the call,
 * as when its own filter forbids it. */
static bool run_to(struct saved_task *task, int request, bool to_call)
{
    siginfo_t stop;

    for (;;) {
        if (!to_call)
            ptrace(PTRACE_INTERRUPT, task->id, NULL, NULL);
        if (syscall(SYS_ptrace, request, task->id, 0, 0) < 0 || !await_stop(task->id, &stop, NEVER))
            return false;
        bool is_event = stop.si_code >> 8 == PTRACE_EVENT_STOP;

        if (to_call ? stop.si_signo == SIGTRAP && stop.si_code == (SIGTRAP | 0x80) : is_event)
            return true;
        if (!is_event && stop.si_signo == SIGSTOP)
            task->deferred_signal = SIGSTOP;
        else if (!is_event && to_call)
            return false;
    }
}

/* Returns the result, which is negative on failure. */
static long make_call(struct saved_task *task, long number, const long with[ARGUMENTS])
{
    struct user_regs_struct registers = task->registers;

    set_call(&registers, task->instruction, number, with);
    if (move_registers(PTRACE_SETREGSET, task->id, &registers) < 0)
        return -1;
    /* The task stops on entry to the call, and on exit. */
    for (int stops = 0; stops < 2; stops++)
        if (!run_to(task, PTRACE_SYSCALL, true))
            return -1;
    return move_registers(PTRACE_GETREGSET, task->id, &registers) < 0 ? -1 : (long)registers.RESULT;
}

/* Restores the task in its original kind of stop, so that its interrupted call restarts. */
static void restore_task(struct saved_task *task)
{
    AUTO_FREE void *overwritten = task->overwritten.iov_base;

    run_to(task, PTRACE_CONT, false);
    write_memory(task, overwritten);
    move_registers(PTRACE_SETREGSET, task->id, &task->registers);
    move_mask(PTRACE_SETSIGMASK, task->id, &task->blocked);
    if (task->deferred_signal)
        kill(task->id, task->deferred_signal);
}

int inject_chdir(pid_t id, const char *path)
{
    struct saved_task task;

    if (!save_task(&task, id, path, strlen(path) + 1))
        return -1;
    long result = make_call(&task, SYS_chdir, (long[ARGUMENTS]){(long)task.data.iov_base});

    restore_task(&task);
    return result < 0 ? -1 : 0;
}

int inject_reopen(pid_t id, int fd, const char *path, int flags)
{
    struct saved_task task;

    if (!save_task(&task, id, path, strlen(path) + 1))
        return -1;
    long fresh = make_call(&task, SYS_openat, (long[]){fd, (long)task.data.iov_base, flags});
    long result =
        fresh < 0 ? -1 : make_call(&task, SYS_dup3, (long[]){fresh, fd, flags & O_CLOEXEC});

    if (fresh >= 0)
        make_call(&task, SYS_close, (long[ARGUMENTS]){fresh});
    restore_task(&task);
    return result < 0 ? -1 : 0;
}

struct fd_message {
    struct msghdr header;
    char control[CMSG_SPACE(sizeof(int))];
};

/* Returns the descriptor's number in the task, or -1. */
static int receive_fd(struct saved_task *task, int socket)
{
    struct fd_message *there = task->data.iov_base;
    struct fd_message message = {
        .header = {.msg_control = there->control, .msg_controllen = sizeof(message.control)}};
    const struct iovec here = {&message, sizeof(message)};
    int fd;

    if (!write_memory(task, &message) ||
        make_call(task, SYS_recvmsg, (long[]){socket, (long)there, MSG_DONTWAIT}) < 0 ||
        process_vm_readv(task->id, &here, 1, &task->data, 1, 0) != sizeof(message) ||
        message.header.msg_controllen < CMSG_LEN(sizeof(fd)))
        return -1;
    memcpy(&fd, message.control + CMSG_LEN(0), sizeof(fd));
    return fd;
}

void inject_return_fd(const struct seccomp_notif *call, int socket, bool close_on_exec)
{
    const uint64_t after_call = call->data.instruction_pointer;
    struct saved_task task;

    if (!save_task(&task, (pid_t)call->pid, &(struct fd_message){0}, sizeof(struct fd_message)))
        return;
    /* Before Linux 5.19 the stop cuts the call short, and a signal's handler may have begun. */
    int fd = after_call - task.registers.COUNTER <= sizeof(call_instruction)
                 ? receive_fd(&task, socket)
                 : -1;

    if (fd >= 0 &&
        make_call(&task, SYS_dup3, (long[]){fd, socket, close_on_exec ? O_CLOEXEC : 0}) >= 0) {
        task.registers.RESULT = (uint64_t)socket;
        task.registers.COUNTER = after_call;
    }
    make_call(&task, SYS_close, (long[ARGUMENTS]){fd < 0 ? socket : fd});
    restore_task(&task);
}
