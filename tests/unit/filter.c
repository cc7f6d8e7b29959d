/* The built-in seccomp filters, run in an interpreter so that no call is really made. */
#include "core/seccomp/filter.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/netlink.h>
#include <sched.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/personality.h>
#include <sys/socket.h>
#include <sys/stat.h>

#include "core/seccomp/compiler.h"
#include "core/seccomp/program.h"
#include "tap.h"

#define ALLOW SECCOMP_RET_ALLOW
#define KILL SECCOMP_RET_KILL_PROCESS
#define DENY(number) (SECCOMP_RET_ERRNO | (number))
#define UPPER_HALF UINT64_C(0xffffffff00000000)

static uint32_t interpret(const struct sock_fprog *program, struct seccomp_data data)
{
    return program_run(program, &data);
}

static uint32_t action_for(const struct sock_fprog *program, int number)
{
    return interpret(program, (struct seccomp_data){.nr = number, .arch = NATIVE_ARCHITECTURE});
}

enum { NEVER_DENIED = GUARD_COUNT };

struct example {
    const char *call;
    uint32_t arguments[4];
    int error;
    int process_from, floor_from; /* the weakest guard under which it is denied */
};

#define ALLOWED 0, NEVER_DENIED, NEVER_DENIED
#define PROCESS_DENIES(error) error, GUARD_NONE, NEVER_DENIED
#define BOTH_DENY(error, guard) error, guard, guard

static const struct example examples[] = {
    {"read", {0}, ALLOWED},
    {"ptrace", {0}, ALLOWED},
    {"seccomp", {0}, ALLOWED},
    {"landlock_restrict_self", {0}, ALLOWED},
    {"mount", {0}, PROCESS_DENIES(EPERM)},
    {"open_tree_attr", {0}, PROCESS_DENIES(EPERM)},
    {"setns", {0}, PROCESS_DENIES(EPERM)},
    {"keyctl", {0}, PROCESS_DENIES(EPERM)},
    {"bpf", {0}, PROCESS_DENIES(EPERM)},
    {"userfaultfd", {0}, PROCESS_DENIES(EPERM)},
    {"io_uring_setup", {0}, ENOSYS, GUARD_NONE, GUARD_SETUID},

    {"clone", {CLONE_VM | CLONE_VFORK | SIGCHLD}, ALLOWED},
    {"clone", {CLONE_NEWUSER | SIGCHLD}, EPERM, GUARD_NONE, GUARD_ROOT},
    {"clone", {CLONE_NEWNET}, PROCESS_DENIES(EPERM)},
    {"clone3", {0}, ENOSYS, GUARD_NONE, GUARD_ROOT},
    {"unshare", {CLONE_FILES | CLONE_FS}, ALLOWED},
    {"unshare", {CLONE_NEWUSER}, EPERM, GUARD_NONE, GUARD_ROOT},
    {"unshare", {CLONE_NEWCGROUP}, PROCESS_DENIES(EPERM)},
    {"unshare", {CLONE_NEWIPC}, PROCESS_DENIES(EPERM)},
    {"unshare", {CLONE_NEWNS}, PROCESS_DENIES(EPERM)},
    {"unshare", {CLONE_NEWPID}, PROCESS_DENIES(EPERM)},
    {"unshare", {CLONE_NEWTIME}, PROCESS_DENIES(EPERM)},
    {"unshare", {CLONE_NEWUTS}, PROCESS_DENIES(EPERM)},

    {"ioctl", {0, TIOCGWINSZ}, ALLOWED},
    {"ioctl", {0, TIOCSTI}, BOTH_DENY(EPERM, GUARD_NONE)},
    {"ioctl", {0, TIOCLINUX}, BOTH_DENY(EPERM, GUARD_NONE)},

    {"socket", {AF_UNIX}, ALLOWED},
    {"socket", {AF_INET, SOCK_STREAM, 6}, ALLOWED},
    {"socket", {AF_INET6}, ALLOWED},
    {"socket", {AF_NETLINK, SOCK_RAW, NETLINK_ROUTE}, ALLOWED},
    {"socket", {AF_NETLINK, SOCK_RAW, NETLINK_SOCK_DIAG}, ALLOWED},
    {"socket", {AF_NETLINK, SOCK_RAW, NETLINK_NETFILTER}, PROCESS_DENIES(EAFNOSUPPORT)},
    {"socket", {AF_VSOCK}, PROCESS_DENIES(EAFNOSUPPORT)},
    {"socket", {AF_ALG}, PROCESS_DENIES(EAFNOSUPPORT)},
    {"socket", {AF_PACKET}, PROCESS_DENIES(EAFNOSUPPORT)},
    {"socketpair", {AF_UNIX}, ALLOWED},
    {"socketpair", {AF_TIPC}, PROCESS_DENIES(EAFNOSUPPORT)},

    {"personality", {ADDR_NO_RANDOMIZE}, ALLOWED},
    {"personality", {UINT32_MAX}, ALLOWED},
    {"personality", {READ_IMPLIES_EXEC}, PROCESS_DENIES(EPERM)},

    {"chmod", {0, 01777}, ALLOWED},
    {"chmod", {0, 04755}, BOTH_DENY(EPERM, GUARD_SETUID)},
    {"chmod", {0, 02755}, BOTH_DENY(EPERM, GUARD_ROOT)},
    {"fchmod", {0, 04755}, BOTH_DENY(EPERM, GUARD_SETUID)},
    {"fchmodat", {0, 0, 04755}, BOTH_DENY(EPERM, GUARD_SETUID)},
    {"fchmodat2", {0, 0, 0755}, ALLOWED},
    {"fchmodat2", {0, 0, 04755}, BOTH_DENY(EPERM, GUARD_SETUID)},
    {"creat", {0, 04755}, BOTH_DENY(EPERM, GUARD_SETUID)},
    {"open", {0, O_RDWR, 06755}, ALLOWED},
    {"open", {0, O_CREAT, 04755}, BOTH_DENY(EPERM, GUARD_SETUID)},
    {"openat", {0, 0, O_DIRECTORY, 06755}, ALLOWED},
    {"openat", {0, 0, O_CREAT, 0755}, ALLOWED},
    {"openat", {0, 0, O_CREAT, 02755}, BOTH_DENY(EPERM, GUARD_ROOT)},
    {"openat", {0, 0, O_TMPFILE, 04755}, BOTH_DENY(EPERM, GUARD_SETUID)},
    {"openat2", {0}, BOTH_DENY(ENOSYS, GUARD_SETUID)},
    {"mknod", {0, S_IFCHR}, BOTH_DENY(EPERM, GUARD_ROOT)},
    {"mknodat", {0, 0, S_IFIFO | 0644}, ALLOWED},
    {"mknodat", {0, 0, S_IFSOCK | 0644}, ALLOWED},
    {"mknodat", {0, 0, S_IFREG | 04755}, BOTH_DENY(EPERM, GUARD_SETUID)},
    {"mknodat", {0, 0, S_IFBLK}, BOTH_DENY(EPERM, GUARD_ROOT)},
};

static bool is_traced(const struct sock_fprog filters[GUARD_COUNT], const struct example *example,
                      int denied_from, uint64_t noise)
{
    struct seccomp_data data = {.nr = call_number(example->call), .arch = NATIVE_ARCHITECTURE};

    for (size_t i = 0; i < COUNT(example->arguments); i++)
        data.args[i] = example->arguments[i] | noise;
    for (int guard = 0; guard < GUARD_COUNT; guard++)
        if (interpret(&filters[guard], data) !=
            (guard < denied_from ? ALLOW : DENY(example->error)))
            return false;
    return true;
}

static void check_example(const struct example *example)
{
    const uint32_t *arguments = example->arguments;

    if (call_number(example->call) == CALL_FOREIGN) {
        tap_skip(example->call, "not in this ABI");
        return;
    }
    check(is_traced(process_filters, example, example->process_from, 0) &&
              is_traced(process_filters, example, example->process_from, UPPER_HALF) &&
              is_traced(floor_filters, example, example->floor_from, 0) &&
              is_traced(floor_filters, example, example->floor_from, UPPER_HALF),
          "%s(%u, %u, %u, %u), whatever the upper bits", example->call, arguments[0], arguments[1],
          arguments[2], arguments[3]);
}

static void check_numbers(const char *name, const struct sock_fprog *program, uint32_t unknown)
{
    bool all = true;

    for (int number = 512; number < 2 * CALL_LIMIT; number++)
        all &= action_for(program, number) == unknown;
    check(all, "%s: unknown numbers", name);
    check(action_for(program, -1) == unknown, "%s: a call that a tracer skips", name);
    check(action_for(program, 0x40000000 | call_number("read")) == KILL, "%s: x32", name);
    check(interpret(program, (struct seccomp_data){.arch = SCMP_ARCH_X86}) == KILL &&
              interpret(program, (struct seccomp_data){.arch = SCMP_ARCH_ARM}) == KILL,
          "%s: foreign ABIs", name);
}

static uint32_t nested_action(const char *call, unsigned argument, uint64_t flags)
{
    struct seccomp_data data = {.nr = call_number(call), .arch = NATIVE_ARCHITECTURE};

    data.args[argument] = flags;
    return interpret(&namespace_filters[GUARD_ROOT], data);
}

/* The flags of Linux 7 for a mount namespace that is no copy of the caller's. */
static void check_nested(void)
{
    enum { EMPTY_MNTNS = 0x100000, NAMESPACE = 2 };

    check(nested_action("unshare", 0, CLONE_NEWUSER | CLONE_NEWNS) == ALLOW &&
              nested_action("unshare", 0, CLONE_NEWNS | EMPTY_MNTNS) == DENY(EPERM) &&
              nested_action("clone3", 0, 0) == DENY(ENOSYS),
          "--nested: no empty mount namespace");
    check(nested_action("open_tree", 2, 1 | O_CLOEXEC) == ALLOW &&
              nested_action("open_tree", 2, NAMESPACE) == DENY(EPERM) &&
              nested_action("open_tree_attr", 2, NAMESPACE) == DENY(ENOSYS) &&
              nested_action("fsmount", 1, 1) == ALLOW &&
              nested_action("fsmount", 1, NAMESPACE) == DENY(EPERM),
          "--nested: no mount namespace from a tree");
}

int main(void)
{
    for (size_t i = 0; i < COUNT(examples); i++)
        check_example(&examples[i]);
    for (int guard = 0; guard < GUARD_COUNT; guard++) {
        check_numbers("process filter", &process_filters[guard], DENY(ENOSYS));
        check_numbers("namespace filter", &namespace_filters[guard], DENY(ENOSYS));
        check_numbers("floor filter", &floor_filters[guard], ALLOW);
    }
    check_nested();
    return tap_done();
}
