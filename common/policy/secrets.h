/* --secret and --secret-file: which variables are secrets, and where each may be sent. The values
 * are no part of a policy; supervise/secrets.h reads them. */
#pragma once

#include "net/authority.h"

struct secret_rules {
    struct secret_rule {
        char *name;
        struct endpoint host;
    } * items; /* a name may have several hosts, and a host several names */
    size_t count;
};

struct policy;

bool policy_has_secret(const struct policy *policy, const char *name);

/* Adds the secrets' hosts to the allowed ones, unless a server has chosen those for its client. */
void policy_allow_secret_hosts(struct policy *policy);

/* The part of policy_check() that is about secrets. */
int policy_check_secrets(const struct policy *policy, struct error *error);

/* Where a NAME=VALUE holds a secret's value, or NULL. A short value could be a word in a path, and
 * so counts only if it is all that the variable has. */
char *variable_find_secret(char *entry, const char *value);
