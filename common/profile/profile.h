/* A Docker, Podman or OCI seccomp profile, reduced to the rules that apply on this host. */
#pragma once

#include <stdbool.h>

#include "base/json-read.h"
#include "base/schema.h"
#include "core/seccomp/compiler.h"

/* The names that a profile may use. */
extern const struct choice capability_names[], profile_actions[], profile_operators[],
    profile_flags[];

enum {
    CALL_ARGUMENTS = 6,
    MAX_CONDITIONS = 256, /* each takes up to ten of a filter's 4096 instructions */
};

/* A rule for one call. It applies when all of its conditions hold. */
struct profile_rule {
    const struct json *name; /* in the document, for messages */
    int call;
    uint32_t action;
    unsigned condition_count;
    struct scmp_arg_cmp conditions[CALL_ARGUMENTS];
};

struct profile {
    uint32_t default_action;
    unsigned flags; /* SECCOMP_FILTER_FLAG_* */
    struct profile_rule *rules;
    size_t count;
    size_t condition_count; /* over all rules */
};

/* Fills a zeroed `profile`, which points into `document` and needs profile_free() even
 * after a failure. The text of an error starts with "line N: ". */
int profile_read(const struct json *document, uint64_t capabilities, struct profile *profile,
                 struct error *error);
void profile_free(struct profile *profile);

/* Appends code in which the first of `rules` that applies decides. Otherwise it falls through. */
void profile_add_arg_rules(const struct profile_rule *const *rules, size_t count,
                           struct sock_fprog *program);

/* Whether an entry of "syscalls" applies, going by its "includes" and "excludes":
 * 1, 0, or -1 after an error. */
int profile_selects(const struct json *entry, uint64_t capabilities, struct error *error);
