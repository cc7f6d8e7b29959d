/* Policy files, as sbx-policy(5) describes them. The keys are a runner's long options. */
#pragma once

#include "base/json-read.h"
#include "cli/tool.h"
#include "policy/policy.h"

enum {
    POLICY_VERSION = 1,

    /* These two limits apply to env files as well. */
    POLICY_MAX_BYTES = 1 << 20,
    POLICY_MAX_ITEMS = 10000, /* in one list */
};

struct policy_file {
    char *path;
    char *folder; /* the base of its relative paths; NULL for a pipe or a descriptor */
    char *text;
    struct json *root;
    struct policy_inputs *inputs; /* if set, policy_apply() fills it; not owned */
};

/* Reads a file, and sets `tier` if it names one. Its other keys are not looked at. */
int policy_read(struct policy_file *file, const char *path, enum tier *tier, struct error *error);

/* The second half of that, for a file whose `path`, `folder` and `text` are set. */
int policy_parse(struct policy_file *file, enum tier *tier, struct error *error);

void policy_file_free(struct policy_file *file);

/* Applies the file on top of what `policy` holds. */
int policy_apply(const struct tool *tool, const struct policy_file *file, struct policy *policy,
                 struct error *error);

/* The document from which policy_apply() would make the same policy. */
char *policy_format(const struct tool *tool, const struct policy *policy, struct error *error);

static inline bool is_policy_key(const struct cli_option *option)
{
    return option->name && option->type->format;
}
