/* Which devices a container may use: v1's lists, or a BPF program on v2. */
#pragma once

#include "base/json-read.h"
#include "cmd/oci/groups.h"

enum { ANY_NUMBER = -1 };

struct device_rule {
    int64_t major, minor;
    char type;       /* 'a' for any, 'b' or 'c' */
    unsigned access; /* BPF_DEVCG_ACC_* */
    bool allow;
};

/* The last matching rule decides. The first rule matches every device. */
struct device_rules {
    struct device_rule *items;
    size_t count;
    bool asked; /* the config forbids something */
};

/* Denies all, then follows the list, then allows the devices that every container has. */
int device_rules_read(struct device_rules *rules, const struct json *list, struct error *error);

void device_rules_allow(struct device_rules *rules, int64_t major, int64_t minor);
bool device_rules_equal(const struct device_rules *a, const struct device_rules *b);

/* Unless the rules were `asked` for, a failure is ignored. In a user namespace no rules can be set,
 * but there no process can make a device, or open one that the caller could not. */
int device_rules_apply(const struct device_rules *rules, const struct groups *groups,
                       struct error *error);
