/* From a policy to its view. */
#pragma once

#include "base/error.h"
#include "core/view/view.h"
#include "image/image.h"
#include "policy/policy.h"

struct view_request {
    const struct policy *policy;
    bool implicit_grants; /* the current folder and the toolchains, unless the policy says no */

    /* The account inside. */
    const char *user;
    uid_t uid;
    gid_t gid;
    const char *hostname;

    const char *account_home; /* the caller's, from the user database; may be NULL */

    /* For --image, unless the view is only looked at. */
    const struct image *image;
    const char *image_home;   /* of the account, or NULL */
    bool image_command;       /* the command is the image's own */
    struct owner image_owner; /* whose files in the store are to be the program's */

    /* NULL for a view that is only looked at: sbx's own folders are then neither protected nor
     * made. */
    const char *state_folder;
};

/* Plans what is shown, hidden and protected, and chooses the folder to start in. */
int view_plan(struct view *view, const struct view_request *request, struct error *error);

/* The host's folders that the caller's PATH would bring in as toolchains now. */
struct strings toolchains_find(void);

/* Makes a host path, which has no links in it, read as empty wherever it shows. */
void hide_host_path(struct view *view, const char *path, mode_t type);

/* For a node that `is_secret`: the host's file, and how `option`, --ro or --rw, would show it. */
char *secret_host_path(const struct view *view, const struct node *node);
char *secret_grant(const struct view *view, const struct node *node, const char *option);

/* For an image whose files have owners that the sandbox does not map: gives it a `layer`. */
void plan_foreign_image(struct node *node);

/* The text of resolv.conf for --net nat. */
char *nat_resolver_settings(void);

/* One line about a node, for --verbose. */
char *node_describe(const struct node *node);

/* Whether a path lies in /usr, /etc, /var or their like, and not where people keep work there. */
bool is_system_path(const char *path);
