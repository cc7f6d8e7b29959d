/* A set of changes to a folder, and the map of changes/.
 *
 *   sbx-run    collect: scan -> changeset -> pack (manifest, then entries) -> archive
 *   sbx-diff   archive -> unpack -> review -> list
 *                                          -> patch (hunks, section, literal)
 *                                          -> hazard (places) -> plan -> apply
 *
 * Only collect.h is for other folders of common/. Output goes only to a FILE that is given. */
#pragma once

#include <limits.h>

#include "changes/collect.h"
#include "changes/node.h"

#define NO_CHANGE SIZE_MAX

enum { MOST_OMISSIONS_KEPT = 100 };

struct change {
    char *path; /* relative to the folder of the set */
    struct node before, after;
    bool raced;    /* the host changed `before` while the sandbox ran */
    size_t above;  /* the nearest change to a folder that holds `path`, or NO_CHANGE */
    size_t origin; /* the earlier change that `after` is a hard link to, or NO_CHANGE */

    /* While collecting. */
    size_t layer;
    ino_t inode; /* of a new file that has several names, or else 0 */

    /* In sbx-diff. */
    bool chosen;
    size_t named; /* 1 + the length of the longest operand that chose it, or 0 */
    off_t offset; /* of the new content, in the spool */
};

/* A part of the tree that the set says nothing about, although it may have changed. */
struct omission {
    char *path, *reason;
};

struct changeset {
    char *folder;         /* absolute */
    struct change *items; /* by path_order(), each path once */
    size_t count;
    struct omission *omissions; /* the first MOST_OMISSIONS_KEPT */
    size_t omission_count, omitted;
};

enum change_op change_op(const struct change *change);

/* The new node, or the old one of a deletion. */
const struct node *change_subject(const struct change *change);

/* The path, with a slash after that of a folder. */
char *change_label(const struct change *change);

void change_free(struct change *change);

/* Like strcmp(), but all that lies in a folder comes straight after it. */
int path_order(const char *one, const char *other);

/* Takes the change over, sets its `above` and returns NULL. If it is out of order, or lies beneath
 * something that is no folder, returns why instead. */
const char *changeset_admit(struct changeset *set, const struct change *change);

/* The index of the first change at or after `path`, which may be `count`. */
size_t changeset_seek(const struct changeset *set, const char *path);

/* The index of the change to `path`, or NO_CHANGE. */
size_t changeset_find(const struct changeset *set, const char *path);

void changeset_omit(struct changeset *set, const char *path, const char *reason);
void changeset_free(struct changeset *set);
