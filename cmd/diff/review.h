/* What the steps of sbx-diff share: a set of changes, the host's folder, and the user's choice. */
#pragma once

#include "changes/change.h"

struct review {
    struct changeset set;

    /* Where the new contents are: see content.h. */
    int spool;                   /* or -1 */
    const struct stored *stored; /* or NULL */
    int *uppers;                 /* the upper folder of each layer */
    bool is_running;

    int root;     /* the host's folder, or -1 */
    char *folder; /* its path: absolute, and without links */

    /* Called for each error that does not stop the step at once. */
    void (*complain)(const struct error *trouble);
};

/* Opens `folder`, or if that is NULL the folder that the changes came from. Sets `review->folder`
 * even after a failure. */
int review_open_folder(struct review *review, const char *folder, struct error *error);

/* Chooses the changes at and beneath a path, which is relative to the folder or lies in it. With
 * NULL it chooses all, and names none. Fails if a path matches nothing. */
int review_choose(struct review *review, const char *operand, struct error *error);

/* Also chooses the new folders that chosen changes lie in. */
void review_choose_folders(struct review *review);

/* Whether the operand that chose the change spells out the first `length` bytes of its path. */
bool change_is_named(const struct change *change, size_t length);

/* What the host has at the path of a change now. */
struct host_file {
    struct file_info info;
    bool has_old_content, has_new_content; /* of a regular file; for git's index, what is staged */
    bool is_old, is_new;                   /* equal to `before` or `after`, mode included */
    bool is_unreadable;
    struct stat status;
    int parent;       /* the folder that holds it, or else -1 */
    int parent_errno; /* and then ENOENT, ENOTDIR or ELOOP */
};

int review_look(const struct review *review, const struct change *change,
                struct host_file *host_file, struct error *error);

void host_file_free(struct host_file *host_file);
void review_free(struct review *review);
