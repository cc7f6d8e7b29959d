#include "cgroup/group.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <sys/param.h>
#include <sys/sysinfo.h>

#include "base/file.h"
#include "base/proc.h"
#include "cgroup/setting.h"

enum {
    STATISTICS_LIMIT = 64 << 10,
    MOST_TASKS = 4 << 20,       /* the kernel's PID_MAX_LIMIT */
    MOST_CPUS = 1000000 * 1000, /* in thousandths; keeps the quota in the kernel's range */
};

static int set_text(const struct group *group, enum setting_name name, const char *text,
                    struct error *error)
{
    const char *file = setting_file(name, group->unified);

    if (write_file(group->folder, file, "%s", text) < 0)
        return fail_errno(error, "cannot write '%s/%s'", group->path, file);
    return 0;
}

static int set(const struct group *group, enum setting_name name, uint64_t value,
               struct error *error)
{
    AUTO_FREE char *text = xasprintf("%" PRIu64, value);

    return set_text(group, name, text, error);
}

int excuse_swap_limit(struct error *error)
{
    struct sysinfo host;

    if (errno != ENOENT && errno != EOPNOTSUPP)
        return -1;
    if (sysinfo(&host) == 0 && host.totalswap == 0)
        return 0;
    fail(error, "this host has swap, and its kernel does not count swap by cgroup");
    return error_remedy(error, "boot with swapaccount=1, or run: sudo swapoff -a");
}

static int limit_swap(const struct group *group, uint64_t bytes, struct error *error)
{
    /* v2 limits swap separately, so the only way to cap the sum is to allow no swap. */
    if (set(group, SETTING_SWAP, group->unified ? 0 : bytes, error) == 0)
        return 0;
    return excuse_swap_limit(error);
}

static int limit_memory(const struct group *group, uint64_t bytes, struct error *error)
{
    if (set(group, SETTING_MEMORY, bytes, error) < 0 ||
        (group->unified && set(group, SETTING_OOM_GROUP, 1, error) < 0))
        return -1;
    return limit_swap(group, bytes, error);
}

static int limit_cpus(const struct group *group, uint64_t thousandths, struct error *error)
{
    /* No quota may be under a millisecond, so a tiny share needs the longest period. */
    usec_t period = thousandths < 10 ? SECOND : 100 * MILLISECOND;
    usec_t quota = MIN(thousandths, MOST_CPUS) * (period / 1000);
    AUTO_FREE char *both = xasprintf("%" PRIu64 " %" PRIu64, quota, period);

    if (group->unified)
        return set_text(group, SETTING_CPU_QUOTA, both, error);
    if (set(group, SETTING_CPU_PERIOD, period, error) < 0)
        return -1;
    /* v1 refuses a quota above an ancestor's, but then the ancestor's limit is enough. */
    return set(group, SETTING_CPU_QUOTA, quota, error) < 0 && errno != EINVAL ? -1 : 0;
}

/* `device` is MAJOR:MINOR. */
static int limit_disk(const struct group *group, const char *device, uint64_t rate)
{
    AUTO_FREE char *digits = xasprintf("%" PRIu64, rate);

    for (enum setting_name name = SETTING_READ_BPS; name <= SETTING_WRITE_BPS; name++) {
        AUTO_FREE char *text = throttle_text(name, group->unified, device, digits);

        if (write_file(group->folder, setting_file(name, group->unified), "%s", text) < 0)
            return -1;
    }
    return 0;
}

static char *read_disk(DIR *disks, const char *name, const char *file)
{
    AUTO_FREE char *path = xasprintf("%s/%s", name, file);
    char *text = read_file(dirfd(disks), path, STATISTICS_LIMIT, NULL);

    if (text)
        text[strcspn(text, "\n")] = '\0';
    return text;
}

static int limit_io(const struct group *group, uint64_t rate, struct error *error)
{
    AUTO_CLOSEDIR DIR *disks = open_folder(AT_FDCWD, "/sys/block");
    bool any = false;

    if (!disks)
        return fail_errno(error, "cannot list the disks in /sys/block");
    for (const struct dirent *disk; (disk = next_entry(disks));) {
        AUTO_FREE char *size = read_disk(disks, disk->d_name, "size");
        AUTO_FREE char *device = read_disk(disks, disk->d_name, "dev");

        /* Setting a limit stalls the disk's queue, so idle loop devices are left out. */
        if (!device || (size && streq(size, "0")))
            continue;
        /* v2 refuses a rate of 1. ENODEV is a disk that is hidden or has just gone. */
        if (limit_disk(group, device, MAX(rate, 2)) == 0)
            any = true;
        else if (errno != ENODEV)
            return fail_errno(error, "cannot throttle %s in '%s'", disk->d_name, group->path);
    }
    return any ? 0 : fail(error, "/sys/block shows no disk to throttle");
}

int group_limit(const struct group *group, enum cgroup_limit limit, uint64_t value,
                struct error *error)
{
    switch (limit) {
    case CGROUP_MEMORY:
        return limit_memory(group, value, error);
    case CGROUP_CPUS:
        return limit_cpus(group, value, error);
    case CGROUP_PIDS:
        return set(group, SETTING_PIDS, MIN(value, MOST_TASKS), error);
    default:
        return limit_io(group, value, error);
    }
}

bool group_cpu_time(const struct group *group, usec_t *time)
{
    const char *file = group->unified ? "cpu.stat" : "cpuacct.usage";
    AUTO_FREE char *text = read_file(group->folder, file, STATISTICS_LIMIT, NULL);

    if (text)
        *time = group->unified ? keyed_number(text, "usage_usec") : strtoull(text, NULL, 10) / 1000;
    return text != NULL;
}

bool group_peak_memory(const struct group *group, uint64_t *bytes)
{
    const char *file = group->unified ? "memory.peak" : "memory.max_usage_in_bytes";
    AUTO_FREE char *text = read_file(group->folder, file, STATISTICS_LIMIT, NULL);

    if (text)
        *bytes = strtoull(text, NULL, 10);
    return text != NULL;
}
