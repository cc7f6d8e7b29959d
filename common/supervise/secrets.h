/* The supervisor's side of --secret. */
#pragma once

#include "policy/policy.h"

struct run_secrets {
    int file;        /* the first of net/secret.h, or -1 */
    char *authority; /* the CA's certificate, as PEM; or NULL */
    char *trusted;   /* see struct view_request */
};

/* Moves the values into `file`, and makes the CA. Each secret's variable in our own environment
 * then holds its placeholder, so that no copy of this process has the value. Hides the secrets'
 * files. */
int secrets_load(struct run_secrets *secrets, struct policy *policy, struct error *error);
