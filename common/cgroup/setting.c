#include "cgroup/setting.h"

#include "base/memory.h"
#include "base/strings.h"

const struct cgroup_setting cgroup_settings[] = {
    [SETTING_MEMORY] = {"memory", "memory.limit_in_bytes", "memory.max", NULL},
    [SETTING_SWAP] = {"memory", "memory.memsw.limit_in_bytes", "memory.swap.max", NULL},
    [SETTING_MEMORY_RESERVATION] = {"memory", "memory.soft_limit_in_bytes", "memory.low", NULL},
    [SETTING_SWAPPINESS] = {"memory", "memory.swappiness", NULL, NULL},
    [SETTING_NO_OOM_KILLER] = {"memory", "memory.oom_control", NULL, NULL},
    [SETTING_OOM_GROUP] = {"memory", NULL, "memory.oom.group", NULL},
    [SETTING_TCP_MEMORY] = {"memory", "memory.kmem.tcp.limit_in_bytes", NULL, NULL},
    [SETTING_CPU_SHARES] = {"cpu", "cpu.shares", "cpu.weight", NULL},
    [SETTING_CPU_PERIOD] = {"cpu", "cpu.cfs_period_us", "cpu.max", NULL},
    [SETTING_CPU_QUOTA] = {"cpu", "cpu.cfs_quota_us", "cpu.max", NULL},
    [SETTING_CPU_BURST] = {"cpu", "cpu.cfs_burst_us", "cpu.max.burst", NULL},
    [SETTING_CPU_IDLE] = {"cpu", "cpu.idle", "cpu.idle", NULL},
    [SETTING_REALTIME_PERIOD] = {"cpu", "cpu.rt_period_us", NULL, NULL},
    [SETTING_REALTIME_RUNTIME] = {"cpu", "cpu.rt_runtime_us", NULL, NULL},
    [SETTING_CPUSET_CPUS] = {"cpuset", "cpuset.cpus", "cpuset.cpus", NULL},
    [SETTING_CPUSET_MEMS] = {"cpuset", "cpuset.mems", "cpuset.mems", NULL},
    [SETTING_PIDS] = {"pids", "pids.max", "pids.max", NULL},
    [SETTING_IO_WEIGHT] = {"blkio", "blkio.bfq.weight", "io.bfq.weight", NULL},
    [SETTING_READ_BPS] = {"blkio", "blkio.throttle.read_bps_device", "io.max", "rbps"},
    [SETTING_WRITE_BPS] = {"blkio", "blkio.throttle.write_bps_device", "io.max", "wbps"},
    [SETTING_READ_IOPS] = {"blkio", "blkio.throttle.read_iops_device", "io.max", "riops"},
    [SETTING_WRITE_IOPS] = {"blkio", "blkio.throttle.write_iops_device", "io.max", "wiops"},
};

char *throttle_text(enum setting_name name, bool unified, const char *disk, const char *rate)
{
    if (!unified)
        return xasprintf("%s %s", disk, rate);
    return xasprintf("%s %s=%s", disk, cgroup_settings[name].v2_key,
                     streq(rate, "0") ? "max" : rate);
}
