/* From the layers of --cow to a list of changes, and to the archive of sbx-changes(5). */
#pragma once

#include <stddef.h>
#include <time.h>

#include "base/error.h"
#include "base/strings.h"

/* What the jail makes in a layer while it replaces a file or a folder, and a kill may leave there.
 * The mark is a link to the name of the folder. */
#define SPARE_FILE ".sbx-new-file"
#define SPARE_FOLDER ".sbx-new-folder"
#define SPARE_MARK ".sbx-moving"

enum change_op { CHANGE_ADDED, CHANGE_MODIFIED, CHANGE_DELETED };

/* "added", "modified" or "deleted" */
const char *change_op_name(enum change_op op);

/* Both are open folders. Nothing writes to `upper` any more, and all that it holds is hostile. */
struct layer {
    int upper;          /* of an overlay with `userxattr` */
    int lower;          /* the host's folder that lay under it */
    const char *source; /* the path of that: absolute, and without links */
};

struct collection {
    const struct layer *layers;
    size_t count;
    struct strings results; /* the run's own files, as `source` is spelled; they are no changes */
    struct timespec began;  /* by the real-time clock, before the layers were mounted */
    int archive;            /* where to write it, which may be a pipe; or -1 */

    /* Gets each change in order, with its path as sbx-diff prints it before escaping. */
    void (*found)(enum change_op op, const char *path, void *context);
    void *context;

    /* May be NULL. Is told once if parts were left out: how many, and which was first and why. The
     * archive has the rest, and sbx-diff warns of the gaps. */
    void (*omitted)(size_t count, const char *path, const char *reason, void *context);
};

/* Loads libarchive and nettle only if there is an archive to write. */
int changes_collect(const struct collection *collection, struct error *error);
