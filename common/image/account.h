/* An account of an image, from its own /etc/passwd and /etc/group. */
#pragma once

#include "base/error.h"
#include "core/view/spec.h"

struct account {
    struct owner ids;
    char *name; /* the uid as text, if it has no entry */
    char *home; /* or NULL */
};

/* `user` is USER[:GROUP], each a name or a number, and `root` is the image's tree. */
int account_find(struct account *account, const char *root, const char *user, struct error *error);
void account_free(struct account *account);
