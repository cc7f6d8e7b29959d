/* What the built-in filters allow and deny. */
#include "core/seccomp/builtin.h"

#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/netlink.h>
#include <sched.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/mount.h>
#include <sys/personality.h>
#include <sys/socket.h>
#include <sys/stat.h>

#include "base/strings.h"
#include "base/tcp.h"

static const char allowed_calls[] =
    /* Descriptors */
    "close close_range copy_file_range dup dup2 dup3 fadvise64 fallocate fcntl fdatasync flock "
    "fsync ftruncate lseek pipe pipe2 pread64 preadv preadv2 pwrite64 pwritev pwritev2 read "
    "readahead readv sendfile splice sync sync_file_range syncfs tee vmsplice write writev "
    "io_cancel io_destroy io_getevents io_pgetevents io_setup io_submit "
    /* Files */
    "access cachestat chdir chmod chown creat faccessat faccessat2 fchdir fchmod fchmodat "
    "fchmodat2 fchown fchownat fstat fstatfs futimesat getcwd getdents getdents64 lchown link "
    "linkat lstat mkdir mkdirat mknod mknodat newfstatat open openat openat2 readlink readlinkat "
    "rename renameat renameat2 rmdir stat statfs statx symlink symlinkat truncate umask unlink "
    "unlinkat utime utimensat utimes "
    "fgetxattr flistxattr fremovexattr fsetxattr getxattr getxattrat lgetxattr listxattr "
    "listxattrat llistxattr lremovexattr lsetxattr removexattr removexattrat setxattr setxattrat "
    /* Waiting */
    "epoll_create epoll_create1 epoll_ctl epoll_pwait epoll_pwait2 epoll_wait eventfd eventfd2 "
    "futex futex_requeue futex_wait futex_waitv futex_wake get_robust_list inotify_add_watch "
    "inotify_init inotify_init1 inotify_rm_watch poll ppoll pselect6 select set_robust_list "
    /* Memory */
    "brk get_mempolicy madvise map_shadow_stack mbind membarrier memfd_create mincore mlock "
    "mlock2 mlockall mmap mprotect mremap mseal msync munlock munlockall munmap pkey_alloc "
    "pkey_free pkey_mprotect remap_file_pages set_mempolicy set_mempolicy_home_node "
    /* Processes */
    "arch_prctl execve execveat exit exit_group fork get_thread_area getpgid getpgrp getpid "
    "getppid getrlimit getrusage getsid gettid pidfd_open prctl prlimit64 rseq rseq_slice_yield "
    "set_thread_area set_tid_address setpgid setrlimit setsid vfork wait4 waitid "
    /* Debugging, which the PID namespace confines. The kernel's uprobes make the last two calls. */
    "kcmp pidfd_getfd process_madvise process_mrelease process_vm_readv process_vm_writev ptrace "
    "uprobe uretprobe "
    /* Scheduling */
    "getcpu getpriority ioprio_get ioprio_set sched_get_priority_max sched_get_priority_min "
    "sched_getaffinity sched_getattr sched_getparam sched_getscheduler sched_rr_get_interval "
    "sched_setaffinity sched_setattr sched_setparam sched_setscheduler sched_yield setpriority "
    /* Identity, and dropping further privileges */
    "capget capset getegid geteuid getgid getgroups getresgid getresuid getuid setfsgid setfsuid "
    "setgid setgroups setregid setresgid setresuid setreuid setuid "
    "landlock_add_rule landlock_create_ruleset landlock_restrict_self seccomp "
    /* Signals */
    "kill pause pidfd_send_signal restart_syscall rt_sigaction rt_sigpending rt_sigprocmask "
    "rt_sigqueueinfo rt_sigreturn rt_sigsuspend rt_sigtimedwait rt_tgsigqueueinfo sigaltstack "
    "signalfd signalfd4 tgkill tkill "
    /* Time. Without a capability the first two can only read. */
    "adjtimex clock_adjtime alarm clock_getres clock_gettime clock_nanosleep getitimer "
    "gettimeofday nanosleep setitimer time timer_create timer_delete timer_getoverrun "
    "timer_gettime timer_settime timerfd_create timerfd_gettime timerfd_settime times "
    /* Sockets that are already open */
    "accept accept4 bind connect getpeername getsockname getsockopt listen recvfrom recvmmsg "
    "recvmsg sendmmsg sendmsg sendto setsockopt shutdown "
    /* IPC, which its namespace confines */
    "mq_getsetattr mq_notify mq_open mq_timedreceive mq_timedsend mq_unlink msgctl msgget msgrcv "
    "msgsnd semctl semget semop semtimedop shmat shmctl shmdt shmget "
    /* The system */
    "getrandom sysinfo uname";

/* These get EPERM. Calls on neither list get ENOSYS, on which programs fall back: that includes
 * io_uring, whose operations bypass seccomp, and clone3, whose flags lie in memory. */
static const char forbidden_calls[] =
    "chroot fsconfig fsmount fsopen fspick mount mount_setattr move_mount open_tree "
    "open_tree_attr pivot_root setns umount2 "
    "add_key keyctl request_key "
    "bpf fanotify_init fanotify_mark lookup_dcookie perf_event_open syslog userfaultfd "
    "delete_module finit_module init_module kexec_file_load kexec_load "
    "name_to_handle_at open_by_handle_at "
    "ioperm iopl migrate_pages modify_ldt move_pages "
    "acct clock_settime quotactl quotactl_fd reboot setdomainname sethostname settimeofday "
    "swapoff swapon vhangup";

#define NAMESPACE_FLAGS                                                                            \
    (CLONE_NEWCGROUP | CLONE_NEWIPC | CLONE_NEWNET | CLONE_NEWNS | CLONE_NEWPID | CLONE_NEWUSER |  \
     CLONE_NEWUTS)

static struct outcome *add_outcome(struct draft *draft, uint32_t action)
{
    if (draft->count == MAX_OUTCOMES)
        errx(EXIT_FAILURE, "too many outcomes");
    draft->outcomes[draft->count].action = action;
    return &draft->outcomes[draft->count++];
}

/* The outcome with this action, made on first use. */
static struct outcome *find_outcome(struct draft *draft, uint32_t action, bool with_rules)
{
    struct error error;

    for (size_t i = 0; i < draft->count; i++)
        if (draft->outcomes[i].action == action && !draft->outcomes[i].rules == !with_rules)
            return &draft->outcomes[i];

    struct outcome *outcome = add_outcome(draft, action);

    if (with_rules)
        outcome->rules = compiler_start(action, &error);
    if (with_rules && !outcome->rules)
        errx(EXIT_FAILURE, "%s", error.text);
    return outcome;
}

/* Replaces the call's outcome. Returns its number, which is negative if the ABI lacks it. */
static int assign(struct draft *draft, const char *name, const struct outcome *outcome)
{
    int number = call_number(name);

    if (number == CALL_UNKNOWN)
        errx(EXIT_FAILURE, "unknown system call '%s'", name);
    if (number >= 0)
        draft->calls[number] = (unsigned char)(outcome - draft->outcomes);
    return number;
}

static void always(struct draft *draft, uint32_t action, const char *names)
{
    AUTO(strings_free) struct strings list = strings_split(names, ' ');

    for (size_t i = 0; i < list.count; i++)
        assign(draft, list.items[i], find_outcome(draft, action, false));
}

/* The call gets `action` if all conditions hold, and `otherwise` if no such rule matches. */
static void add_rule(struct draft *draft, const char *name, uint32_t action, uint32_t otherwise,
                     unsigned count, const struct scmp_arg_cmp *conditions)
{
    struct outcome *outcome = find_outcome(draft, otherwise, true);
    int number = assign(draft, name, outcome);

    if (number >= 0 && compiler_add(outcome->rules, action, number, count, conditions) < 0)
        errx(EXIT_FAILURE, "libseccomp refuses a rule for '%s'", name);
}

static void allow_only(struct draft *draft, const char *name, struct scmp_arg_cmp condition)
{
    add_rule(draft, name, SCMP_ACT_ALLOW, SCMP_ACT_ERRNO(EPERM), 1, &condition);
}

/* The kernel reads only the low half of every argument tested here. Comparing the whole
 * register would let a caller slip past a denial by setting an upper bit. */
static struct scmp_arg_cmp equals(unsigned argument, uint32_t value)
{
    return (struct scmp_arg_cmp){argument, SCMP_CMP_MASKED_EQ, UINT32_MAX, value};
}

static struct scmp_arg_cmp lacks(unsigned argument, uint32_t bits)
{
    return (struct scmp_arg_cmp){argument, SCMP_CMP_MASKED_EQ, bits, 0};
}

/* Both requests can type into a terminal, where the caller's shell would read it. */
static void protect_terminal(struct draft *draft)
{
    const struct scmp_arg_cmp requests[] = {equals(1, TIOCSTI), equals(1, TIOCLINUX)};

    for (size_t i = 0; i < COUNT(requests); i++)
        add_rule(draft, "ioctl", SCMP_ACT_ERRNO(EPERM), SCMP_ACT_ALLOW, 1, &requests[i]);
}

/* Init has the program's uid. If the program lowered init's limits, init would fail, and the
 * failure would be blamed on sbx. */
static void protect_init(struct draft *draft)
{
    const struct scmp_arg_cmp lowering[] = {equals(0, 1), {2, SCMP_CMP_NE, 0, 0}};

    add_rule(draft, "prlimit64", SCMP_ACT_ERRNO(EPERM), SCMP_ACT_ALLOW, COUNT(lowering), lowering);
}

static void limit_sockets(struct draft *draft)
{
    const uint32_t otherwise = SCMP_ACT_ERRNO(EAFNOSUPPORT);
    const struct scmp_arg_cmp local = equals(0, AF_UNIX);
    const struct scmp_arg_cmp families[] = {local, equals(0, AF_INET), equals(0, AF_INET6)};
    const struct scmp_arg_cmp netlink[][2] = {
        {equals(0, AF_NETLINK), equals(2, NETLINK_ROUTE)},
        {equals(0, AF_NETLINK), equals(2, NETLINK_SOCK_DIAG)},
    };

    for (size_t i = 0; i < COUNT(families); i++)
        add_rule(draft, "socket", SCMP_ACT_ALLOW, otherwise, 1, &families[i]);
    for (size_t i = 0; i < COUNT(netlink); i++)
        add_rule(draft, "socket", SCMP_ACT_ALLOW, otherwise, 2, netlink[i]);
    add_rule(draft, "socketpair", SCMP_ACT_ALLOW, otherwise, 1, &local);
}

/* Debuggers and sanitizers turn address randomisation off. All ones is the query. */
static void limit_personalities(struct draft *draft)
{
    allow_only(draft, "personality", lacks(0, ~(PER_LINUX32 | UNAME26 | ADDR_NO_RANDOMIZE)));
    allow_only(draft, "personality", equals(0, UINT32_MAX));
}

static void guard_files(struct draft *draft, enum filter_guard guard)
{
    const uint32_t creating = O_CREAT | (O_TMPFILE & ~O_DIRECTORY);
    const uint32_t bits = guard == GUARD_ROOT ? S_ISUID | S_ISGID : S_ISUID;
    /* Of the types that mknod takes, only the two kinds of device have this bit. */
    const uint32_t device = guard == GUARD_ROOT ? S_IFCHR & S_IFBLK : 0;

    if (guard == GUARD_NONE)
        return;
    allow_only(draft, "chmod", lacks(1, bits));
    allow_only(draft, "fchmod", lacks(1, bits));
    allow_only(draft, "fchmodat", lacks(2, bits));
    allow_only(draft, "fchmodat2", lacks(2, bits));
    allow_only(draft, "creat", lacks(1, bits));
    allow_only(draft, "mknod", lacks(1, bits | device));
    allow_only(draft, "mknodat", lacks(2, bits | device));
    allow_only(draft, "open", lacks(1, creating));
    allow_only(draft, "open", lacks(2, bits));
    allow_only(draft, "openat", lacks(2, creating));
    allow_only(draft, "openat", lacks(3, bits));
    /* These take the mode from memory, which a filter cannot read. */
    always(draft, SCMP_ACT_ERRNO(ENOSYS),
           "openat2 io_uring_enter io_uring_register io_uring_setup");
}

static void draft_allow_list(struct draft *draft, enum filter_guard guard)
{
    add_outcome(draft, SCMP_ACT_ERRNO(ENOSYS));
    always(draft, SCMP_ACT_ALLOW, allowed_calls);
    always(draft, SCMP_ACT_ERRNO(EPERM), forbidden_calls);
    protect_terminal(draft);
    protect_init(draft);
    limit_sockets(draft);
    limit_personalities(draft);
    guard_files(draft, guard);
}

void draft_process_filter(struct draft *draft, enum filter_guard guard)
{
    draft_allow_list(draft, guard);
    /* In clone, the bit of CLONE_NEWTIME belongs to the exit signal. */
    allow_only(draft, "clone", lacks(0, NAMESPACE_FLAGS));
    allow_only(draft, "unshare", lacks(0, NAMESPACE_FLAGS | CLONE_NEWTIME));
}

void draft_nesting_filter(struct draft *draft, enum filter_guard guard)
{
    draft_allow_list(draft, guard);
    always(draft, SCMP_ACT_ALLOW, "chroot clone mount pivot_root setns umount2 unshare");
    /* runsc then does without. It would add nosuid and nodev, which the jail has set already. */
    always(draft, SCMP_ACT_ERRNO(ENOSYS), "mount_setattr");
    /* A new user namespace grants the right to set file capabilities. */
    always(draft, SCMP_ACT_ERRNO(EOPNOTSUPP), "fsetxattr lsetxattr setxattr setxattrat");
}

/* Each new mount namespace must be a copy of the caller's; see jail/spare-mounts.h. Linux 7 has
 * flags of unshare, open_tree and fsmount for one that is not, so only known flags pass. */
void draft_namespace_filter(struct draft *draft, enum filter_guard guard)
{
    const uint64_t unshared = NAMESPACE_FLAGS | CLONE_NEWTIME | CLONE_FILES | CLONE_FS |
                              CLONE_SIGHAND | CLONE_SYSVSEM | CLONE_THREAD | CLONE_VM;
    const uint32_t lookup = AT_EMPTY_PATH | AT_NO_AUTOMOUNT | AT_SYMLINK_NOFOLLOW;
    const uint32_t moving = MOVE_MOUNT_F_SYMLINKS | MOVE_MOUNT_F_AUTOMOUNTS |
                            MOVE_MOUNT_F_EMPTY_PATH | MOVE_MOUNT_T_SYMLINKS |
                            MOVE_MOUNT_T_AUTOMOUNTS | MOVE_MOUNT_T_EMPTY_PATH;

    draft_allow_list(draft, guard);
    always(draft, SCMP_ACT_ALLOW,
           "chroot clone fsconfig fsopen fspick mount mount_setattr openat2 pivot_root "
           "setdomainname sethostname setns umount2");
    always(draft, SCMP_ACT_ERRNO(ENOSYS), "open_tree_attr setxattrat");
    allow_only(draft, "unshare", (struct scmp_arg_cmp){0, SCMP_CMP_MASKED_EQ, ~unshared, 0});
    allow_only(draft, "open_tree",
               lacks(2, ~(OPEN_TREE_CLONE | O_CLOEXEC | AT_RECURSIVE | lookup)));
    allow_only(draft, "fsmount", lacks(1, ~FSMOUNT_CLOEXEC));
    allow_only(draft, "move_mount", lacks(4, ~moving));
}

void draft_floor_filter(struct draft *draft, enum filter_guard guard)
{
    add_outcome(draft, SCMP_ACT_ALLOW);
    protect_terminal(draft);
    protect_init(draft);
    guard_files(draft, guard);
    if (guard != GUARD_ROOT)
        return;
    /* A new user namespace would grant the right to set file capabilities. */
    allow_only(draft, "clone", lacks(0, CLONE_NEWUSER));
    allow_only(draft, "unshare", lacks(0, CLONE_NEWUSER));
    always(draft, SCMP_ACT_ERRNO(ENOSYS), "clone3");
}

void draft_guest_filter(struct draft *draft)
{
    const struct scmp_arg_cmp unwatched = equals(3, UNWATCHED_CONNECT);

    draft_floor_filter(draft, GUARD_NONE);
    add_rule(draft, "connect", SCMP_ACT_ALLOW, SCMP_ACT_NOTIFY, 1, &unwatched);
}

void draft_monitor_filter(struct draft *draft)
{
    const struct scmp_arg_cmp is_unix = equals(0, AF_UNIX);

    add_outcome(draft, SCMP_ACT_ALLOW);
    add_rule(draft, "socket", SCMP_ACT_ERRNO(EACCES), SCMP_ACT_ALLOW, 1, &is_unix);
    add_rule(draft, "socketpair", SCMP_ACT_ERRNO(EACCES), SCMP_ACT_ALLOW, 1, &is_unix);
}

void draft_template_filter(struct draft *draft)
{
    const struct scmp_arg_cmp plain_open = equals(2, O_RDWR), is_fd_zero = equals(0, 0);

    add_outcome(draft, SCMP_ACT_ALLOW);
    add_rule(draft, "openat", SCMP_ACT_ERRNO(0), SCMP_ACT_ALLOW, 1, &plain_open);
    /* Or another file could become descriptor 0. */
    add_rule(draft, "close", SCMP_ACT_ERRNO(0), SCMP_ACT_ALLOW, 1, &is_fd_zero);
}

void draft_parser_filter(struct draft *draft)
{
    add_outcome(draft, SCMP_ACT_ERRNO(EPERM));
    always(
        draft, SCMP_ACT_ALLOW,
        "brk clock_gettime close dup exit exit_group futex lseek madvise mremap munmap poll ppoll "
        "pread64 read rt_sigreturn write");
    allow_only(draft, "mmap", lacks(2, PROT_EXEC));
}
