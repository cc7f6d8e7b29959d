/* The "resources" of a config, as the control files that they come to on v1 and on v2. */
#pragma once

#include "base/json-read.h"
#include "cmd/oci/groups.h"

struct resources {
    struct setting *items;
    size_t count;
    int64_t memory, swap, cpu_quota, cpu_period, pids; /* 0: not given; -1: no limit */
    bool check_usage;
};

/* Reads all but the device rules. `object` may be NULL. */
int resources_read(struct resources *resources, const struct json *object, struct error *error);

/* Fails at the first that no cgroup of the container can hold. */
int resources_apply(const struct resources *resources, const struct groups *groups,
                    struct error *error);

/* Private to the two: one limit. A file is NULL where that version lacks it. */
struct setting {
    const char *name;       /* for messages */
    const char *controller; /* by its name in v1 */
    struct spelling {
        const char *file, *text;
        const char *other_file, *other_text; /* for a kernel that lacks `file` */
    } v1, v2;
    bool swap;
    bool keeps_quota; /* on v2 its text goes after the quota that the file holds */
    bool idle;        /* it asks for what holds anyway where the file is missing */
};
