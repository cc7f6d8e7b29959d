/* The control files of one cgroup, in their v1 and v2 spellings. */
#pragma once

#include "cgroup/cgroup.h"

struct group {
    const char *path;
    bool unified;
    int folder;  /* -1 until it has been made */
    int members; /* writing "0" here joins it */
};

/* `value` is as in struct cgroup_request. */
int group_limit(const struct group *group, enum cgroup_limit limit, uint64_t value,
                struct error *error);

/* Call when setting a swap limit has failed with errno. Returns 0 if the host needs no limit. */
int excuse_swap_limit(struct error *error);

bool group_cpu_time(const struct group *group, usec_t *time);
bool group_peak_memory(const struct group *group, uint64_t *bytes);
