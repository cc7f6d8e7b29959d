/* The limits that a cgroup can hold, with their control files on v1 and on v2. */
#pragma once

#include <stdbool.h>

struct cgroup_setting {
    const char *controller; /* by its name on v1 */
    const char *v1, *v2;    /* NULL where that version has no such limit */
    const char *v2_key;     /* for a throttle, whose file on v2 takes "MAJOR:MINOR KEY=RATE" */
};

enum setting_name {
    SETTING_MEMORY,
    SETTING_SWAP, /* v1 counts memory and swap together; v2 counts swap alone */
    SETTING_MEMORY_RESERVATION,
    SETTING_SWAPPINESS,
    SETTING_NO_OOM_KILLER,
    SETTING_OOM_GROUP,
    SETTING_TCP_MEMORY,
    SETTING_CPU_SHARES,
    SETTING_CPU_PERIOD, /* on v2 these two share a file, as "QUOTA PERIOD" */
    SETTING_CPU_QUOTA,
    SETTING_CPU_BURST,
    SETTING_CPU_IDLE,
    SETTING_REALTIME_PERIOD,
    SETTING_REALTIME_RUNTIME,
    SETTING_CPUSET_CPUS,
    SETTING_CPUSET_MEMS,
    SETTING_PIDS,
    SETTING_IO_WEIGHT,
    SETTING_READ_BPS,
    SETTING_WRITE_BPS,
    SETTING_READ_IOPS,
    SETTING_WRITE_IOPS,
};

extern const struct cgroup_setting cgroup_settings[];

static inline const char *setting_file(enum setting_name name, bool unified)
{
    return unified ? cgroup_settings[name].v2 : cgroup_settings[name].v1;
}

/* The text that throttles `disk`, which is MAJOR:MINOR. A `rate` of "0" means no limit. */
char *throttle_text(enum setting_name name, bool unified, const char *disk, const char *rate);
