/* Policy files, as sbx-policy(5) describes them. The keys are a runner's long options. */
#pragma once

#include "cli/tool.h"
#include "policy/policy.h"

enum {
    POLICY_VERSION = 1,

    /* These two bind env files as well. */
    POLICY_MAX_BYTES = 1 << 20,
    POLICY_MAX_ITEMS = 10000, /* in one list */
};

/* Applies a file on top of what `policy` holds. */
int policy_load(const struct tool *tool, const char *path, struct policy *policy,
                struct error *error);

/* The document from which policy_load() would make the same policy. */
char *policy_format(const struct tool *tool, const struct policy *policy, struct error *error);

static inline bool is_policy_key(const struct cli_option *option)
{
    return option->name && !option->unavailable && option->type->format;
}
