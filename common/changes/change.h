/* A set of changes to a folder, and the files that it passes through.
 *
 *   collect-changes, in cmd/libexec/helpers/collect/:
 *     scan (origins, repair) -> changeset -> a manifest in the store (kept-write)
 *                                         -> pack -> archive
 *   sbx-diff, in cmd/diff/:
 *     archive -> unpack --> review -> overview.h (renames, commits, fold) -> list
 *     store -> kept-read -/        -> patch (hunks, section, literal), diffstat
 *                                  -> hazard (places) -> plan (repository) -> apply (draft)
 *
 * Output goes only to a FILE that is given. */
#pragma once

#include <limits.h>

#include "changes/collect.h"
#include "changes/file-info.h"

#define NO_CHANGE SIZE_MAX

enum { MOST_OMISSIONS_KEPT = 100 };

struct change {
    char *path; /* relative to the folder of the set */
    struct file_info before, after;
    bool raced;    /* the host changed `before` while the sandbox ran */
    size_t above;  /* the nearest change to a folder that holds `path`, or NO_CHANGE */
    size_t origin; /* the earlier change that `after` is a hard link to, or NO_CHANGE */

    size_t layer; /* the index of its layer; unused if it comes from an archive */
    ino_t inode;  /* while collecting: the inode of a new file with several links, or else 0 */

    /* In sbx-diff. */
    bool chosen;
    size_t named; /* 1 + the length of the longest operand that chose it, or 0 */
    off_t offset; /* of the new content in the spool file, which has only its `extents` */
    struct extents extents;

    /* See cmd/diff/overview.h. */
    enum fold { FOLD_NONE, FOLD_GIT, FOLD_IGNORED } fold;
    const struct change *renamed_from; /* for an addition: the deletion of its old name */
    unsigned similarity;               /* of the two, in percent */
    bool is_renamed;                   /* set on that deletion */
};

/* A part of the tree that the set says nothing about, although it may have changed. */
struct omission {
    char *path, *reason;
};

/* What --hide covered in a repository. */
struct hiding {
    char *index;          /* the path of its index */
    struct strings paths; /* from the top of its work tree */
};

struct changeset {
    char *folder;         /* absolute */
    usec_t began;         /* the start of the run, since 1970; 0 if it is not known */
    struct change *items; /* by path_order(), each path once */
    size_t count;
    struct omission *omissions; /* the first MOST_OMISSIONS_KEPT */
    size_t omission_count, omitted;
    struct hiding *hidings;
    size_t hiding_count;
};

enum change_op change_op(const struct change *change);

/* The change's `after`, or for a deletion its `before`. */
const struct file_info *change_subject(const struct change *change);

/* The path, with a slash after that of a folder. */
char *change_label(const struct change *change);

/* The change's path within the layer whose host folder is `source`. */
const char *path_in_layer(const struct changeset *set, const struct change *change,
                          const char *source);

void change_free(struct change *change);

/* The length of `path` up to the end of its first component ".git", or 0 if it has none. */
size_t git_folder_length(const char *path);

/* Like strcmp(), but a folder's contents sort straight after the folder. */
int path_order(const char *one, const char *other);

/* Takes ownership of the change, sets its `above` and returns NULL. If it is out of order, or lies
 * beneath something that is not a folder, returns the reason instead. */
const char *changeset_admit(struct changeset *set, const struct change *change);

/* The index of the first change at or after `path`, which may be `count`. */
size_t changeset_seek(const struct changeset *set, const char *path);

/* The index of the change to `path`, or NO_CHANGE. */
size_t changeset_find(const struct changeset *set, const char *path);

/* Takes ownership of `hiding`. */
void changeset_add_hiding(struct changeset *set, struct hiding hiding);

/* The hidden paths of the repository whose index is at `path`; none for any other file. */
const struct strings *changeset_hidden(const struct changeset *set, const char *path);

void changeset_omit(struct changeset *set, const char *path, const char *reason);
void changeset_free(struct changeset *set);
