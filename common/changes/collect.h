/* From the layers of --cow to a list of changes, and to the archive of sbx-changes(5). */
#pragma once

#include "changes/layer.h"

/* The helper program that does the work. */
#define COLLECTOR "collect-changes"

enum change_op { CHANGE_ADDED, CHANGE_MODIFIED, CHANGE_DELETED };

/* "added", "modified" or "deleted" */
const char *change_op_name(enum change_op op);

enum { MOST_CHANGES = 1000 };

/* The first changes, for a report, with their paths as sbx-diff prints them before escaping. */
struct change_list {
    size_t count;
    bool truncated;
    struct listed_change {
        enum change_op op;
        size_t path; /* where it starts in `text` */
    } items[MOST_CHANGES];
    size_t used;
    char text[1 << 20];
};

struct collected {
    int result;
    struct error error; /* if `result` is -1 */
    size_t count;
    uint64_t size;  /* the bytes that the layers take */
    size_t omitted; /* how many parts were left out */
    struct error first_omission;
    struct change_list list;
};

struct collection {
    const struct stored *stored; /* the content of its layers is untrusted */
    bool is_running;             /* the layers may still change, and must not be modified */
    usec_t since;                /* if not 0, leave out what has not changed since then */

    int manifest; /* where to write only the manifest, without hashes of new files; or -1 */
    int archive;  /* where to write the archive, which may be a pipe; or -1 */

    int progress; /* where to report progress for sbx-kill: record_status_fd(), or 0 */
};

/* The arguments of the helper program, collect-changes. */
enum collect_argument {
    COLLECT_LAYERS,
    COLLECT_IS_RUNNING,
    COLLECT_SINCE,
    COLLECT_MANIFEST,
    COLLECT_ARCHIVE,
    COLLECT_PROGRESS,
    COLLECT_ARGUMENTS
};

/* Opens collect-changes, once, and returns the descriptor. A runner calls this before its sandbox
 * starts, so that the changes are not lost if sbx is upgraded or removed during a long run. */
int collector_open(struct error *error);

/* Runs collect-changes. `*collected` is set even on failure, and is never freed. */
int changes_collect(const struct collection *collection, const struct collected **collected,
                    struct error *error);
