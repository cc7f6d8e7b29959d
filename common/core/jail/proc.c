#include "core/jail/proc.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/mount.h>
#include <sys/stat.h>

#include "base/file.h"
#include "core/jail/remedy.h"
#include "core/jail/stage.h"

/* These are world-readable. An unprivileged id cannot read root-only files anyway. */
static const char *const masked[] = {
    "acpi", "asound", "cmdline", "kallsyms", "keys", "latency_stats", "sched_debug", "scsi",
};

/* In a sandbox with --nested only mount(2) makes a procfs, which comes with the masks on it. */
static int open_within_sandbox(void)
{
    if (mount("proc", "/proc", "proc", MS_NOSUID | MS_NODEV | MS_NOEXEC, NULL) < 0)
        return -1;
    AUTO_CLOSE int proc = mount_copy(AT_FDCWD, "/proc");

    return proc < 0 || umount2("/proc", MNT_DETACH) < 0 ? -1 : take_fd(&proc);
}

int proc_open(struct error *error)
{
    int proc = mount_new("proc", (const char *[]){NULL}, MOUNT_ATTR_NODEV | MOUNT_ATTR_NOEXEC);

    if (proc < 0 && errno == EPERM)
        proc = open_within_sandbox();
    if (proc >= 0)
        return proc;
    fail_errno(error, "cannot mount /proc");
    return errno == EPERM ? remedy_masked_proc(error) : -1;
}

static int mask(int proc, const char *name)
{
    struct stat status;

    /* What a security module denies to us, it denies to the program too. */
    if (fstatat(proc, name, &status, 0) < 0)
        return errno == ENOENT || errno == EACCES ? 0 : -1;
    return stage_cover(proc, name, S_ISDIR(status.st_mode) ? S_IFDIR | 0555 : S_IFREG | 0444);
}

int proc_mask(int proc, const struct identity *identity)
{
    /* Root's uid needs no capability to write to, and even chmod, the host's entries. */
    if (identity_keeps_root(identity)) {
        if (mount_set_read_only(proc) < 0)
            return -1;
    } else {
        AUTO_CLOSE int settings = mount_copy(proc, "sys");

        if (settings < 0 || mount_set_read_only(settings) < 0 ||
            mount_attach(settings, proc, "sys") < 0)
            return -1;
    }
    for (size_t i = 0; i < COUNT(masked); i++)
        if (mask(proc, masked[i]) < 0)
            return -1;
    return 0;
}
