/* From a policy to its view: the view of core/view, with its secrets hidden and its
 * autorun files protected. */
#pragma once

#include "core/view/plan.h"
#include "policy/policy.h"
#include "store/caches.h"

struct view_request {
    const struct policy *policy;
    bool implicit_grants; /* the current folder and the toolchains, unless the policy says no */

    /* The caller sets what is not in the policy: the account, the image and the state folder.
     * Without that folder the view is only for inspection, and sbx's own folders are not
     * protected or made. */
    struct view_spec spec;

    struct kept_caches *caches; /* receives the project's, if it has any; or NULL */
    bool has_subordinate_ids;

    const char *authority; /* the CA of --secret, as PEM; or NULL */
    char **trusted;        /* with that, receives the CAs that the caller trusts, as PEM */
};

int view_plan(struct view *view, const struct view_request *request, struct error *error);

/* A copy of the policy's grants as --repo extends them. It shares some strings with the policy. */
int grants_extend(const struct policy *policy, const char *account_home, struct grants *grants,
                  struct error *error);

/* For a node that `is_secret`: its host path, and the grant with `option` (--ro or --rw)
 * to show it. */
char *secret_host_path(const struct view *view, const struct node *node);
char *secret_grant(const struct view *view, const struct node *node, const char *option);
