#include <errno.h>
#include <fcntl.h>
#include <net/if.h>
#include <sched.h>
#include <sys/mount.h>
#include <sys/sysmacros.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/file.h"
#include "base/interface.h"
#include "engine/vm/machine.h"
#include "policy/policy.h"
#include "vm.h"

#define INERT (MS_NOSUID | MS_NODEV | MS_NOEXEC)

struct file_system {
    const char *type, *path; /* without a type, only a folder */
    unsigned long flags;
    const char *options;
};

static const struct file_system stage_mounts[] = {
    {"devtmpfs", OWN_DEVICES, 0, NULL}, {"sysfs", "sys", 0, NULL},    {NULL, CACHED_TAG, 0, NULL},
    {NULL, LIVE_TAG, 0, NULL},          {NULL, "read-only", 0, NULL}, {NULL, "private", 0, NULL},
};

/* These are mounted in the program's PID namespace. */
static const struct file_system later_mounts[] = {
    {"cgroup2", "cgroup", 0, NULL},
    {"proc", "proc", 0, NULL},
    {"tmpfs", "root", MS_NOSUID, "mode=755"},
    {"proc", "root/proc", INERT, NULL},
    {"sysfs", "root/sys", INERT | MS_RDONLY, NULL},
    {NULL, "root/dev", 0, NULL},
    {"devpts", "root/dev/pts", MS_NOSUID | MS_NOEXEC, "mode=620,ptmxmode=666"},
};

static const struct {
    const char *path;
    unsigned major, minor;
} devices[] = {
    {"root/dev/null", 1, 3},   {"root/dev/zero", 1, 5},    {"root/dev/full", 1, 7},
    {"root/dev/random", 1, 8}, {"root/dev/urandom", 1, 9}, {"root/dev/tty", 5, 0},
};

static const char *const links[][2] = {
    {"root/dev/fd", "/proc/self/fd"},       {"root/dev/stdin", "/proc/self/fd/0"},
    {"root/dev/stdout", "/proc/self/fd/1"}, {"root/dev/stderr", "/proc/self/fd/2"},
    {"root/dev/ptmx", "pts/ptmx"},
};

static const char *const settings[][2] = {
    /* The host detects the panic on the console, which needs no free memory in the guest. */
    {"proc/sys/vm/panic_on_oom", "1"},
    /* Address space is not what --memory limits. */
    {"proc/sys/vm/overcommit_memory", "1"},
    /* The kernel derives threads-max from the memory size, but --pids must be the limit. */
    {"proc/sys/kernel/threads-max", "4194304"},
    {"proc/sys/net/ipv4/ip_unprivileged_port_start", "0"},
    {"proc/sys/net/ipv4/ping_group_range", "0 2147483647"},
    {"cgroup/cgroup.subtree_control", "+pids"},
};

static int mount_each(const struct file_system *systems, size_t count, struct error *error)
{
    for (const struct file_system *one = systems; one < systems + count; one++)
        if ((mkdir(one->path, 0755) < 0 && errno != EEXIST) ||
            (one->type && mount(one->type, one->path, one->type, one->flags, one->options) < 0))
            return fail_errno(error, "cannot mount '%s'", one->path);
    return 0;
}

static int make_file_systems(struct error *error)
{
    if (mount_each(later_mounts, COUNT(later_mounts), error) < 0)
        return -1;
    for (size_t i = 0; i < COUNT(devices); i++)
        if (mknod(devices[i].path, S_IFCHR | 0666, makedev(devices[i].major, devices[i].minor)) < 0)
            return fail_errno(error, "cannot make '%s'", devices[i].path);
    for (size_t i = 0; i < COUNT(links); i++)
        if (symlink(links[i][1], links[i][0]) < 0)
            return fail_errno(error, "cannot make '%s'", links[i][0]);
    if (mount("root/proc/sys", "root/proc/sys", NULL, MS_BIND, NULL) < 0 ||
        mount(NULL, "root/proc/sys", NULL, MS_REMOUNT | MS_BIND | MS_RDONLY | INERT, NULL) < 0)
        return fail_errno(error, "cannot make /proc/sys read-only");
    return 0;
}

/* On top of the old root, not in it: the kernel denies user namespaces to a chroot. */
int enter_root(const struct guest *guest, struct error *error)
{
    if (guest->stage < 0 || chdir("root") < 0 || mount(".", "/", NULL, MS_MOVE, NULL) < 0 ||
        chroot(".") < 0 || fchdir(guest->stage) < 0)
        return fail_errno(error, "cannot change the root");
    return 0;
}

static int apply_settings(struct error *error)
{
    for (size_t i = 0; i < COUNT(settings); i++)
        if (write_file(AT_FDCWD, settings[i][0], "%s", settings[i][1]) < 0)
            return fail_errno(error, "cannot set '%s'", settings[i][0]);
    if (mkdir(OWN_CGROUP, 0755) < 0 || write_file(AT_FDCWD, OWN_CGROUP "/cgroup.procs", "0") < 0 ||
        write_file(AT_FDCWD, OWN_CGROUP "/pids.max", "%d", DEFAULT_PIDS + 1) < 0)
        return fail_errno(error, "cannot make a cgroup");
    return 0;
}

static int start_network(struct error *error)
{
    AUTO_CLOSE int handle = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    struct ifreq loopback = {.ifr_name = "lo", .ifr_flags = IFF_UP};
    static const struct interface card = {"eth0",
                                          GUEST_ADDRESS,
                                          GUEST_NETMASK,
                                          GUEST_GATEWAY,
                                          GUEST_ADDRESS_SIX,
                                          GUEST_GATEWAY_SIX,
                                          .has_one_peer = false};

    if (handle < 0 || ioctl(handle, SIOCSIFFLAGS, &loopback) < 0)
        return fail_errno(error, "cannot start the loopback");
    /* Nothing else could have the address, and checking that would hold up IPv6 for a second. */
    write_file(AT_FDCWD, "proc/sys/net/ipv6/conf/eth0/accept_dad", "0");
    write_file(AT_FDCWD, "proc/sys/net/ipv6/conf/eth0/accept_ra", "0");
    if (interface_start(handle, &card) < 0 && errno != ENODEV)
        return fail_errno(error, "cannot start the network");
    return 0;
}

static int prepare_process(struct guest *guest, struct error *error)
{
    const struct rlimit files = {1 << 20, 1 << 20};

    if (watch_signals(guest) < 0 || setsid() < 0 || setrlimit(RLIMIT_NOFILE, &files) < 0)
        return fail_errno(error, "cannot set up init's process");
    return 0;
}

static int share_files(struct error *error)
{
    AUTO_CLOSE int buffer = drives_detach(error);

    return buffer < 0 ? -1 : files_start(buffer, error);
}

/* Job control does not stop the children of the kernel's first process, which count as orphaned. So
 * init runs as PID 1 of a new namespace, which also hides the kernel's threads. */
static int leave_global_init(struct error *error)
{
    pid_t child = unshare(CLONE_NEWPID) < 0 ? -1 : fork();

    if (child < 0)
        return fail_errno(error, "cannot make a PID namespace");
    if (child == 0)
        return 0;
    return fail(error, wait(NULL) == child ? "it was killed" : "the relay of files has ended");
}

int boot(struct guest *guest, struct error *error)
{
    umask(0);
    guest->stage = open("/", O_PATH | O_CLOEXEC);
    if (mount_each(stage_mounts, COUNT(stage_mounts), error) < 0 || share_files(error) < 0 ||
        leave_global_init(error) < 0 || make_file_systems(error) < 0 ||
        enter_root(guest, error) < 0 || apply_settings(error) < 0 || start_network(error) < 0 ||
        prepare_process(guest, error) < 0 || sockets_watch_calls(guest, error) < 0)
        return -1;
    guest->link.fd = serial_open(PORT_LINK, error);
    return guest->link.fd < 0 ? -1 : 0;
}
