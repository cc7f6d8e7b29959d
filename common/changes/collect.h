/* From the layers of --cow to a list of changes, and to the archive of sbx-changes(5). */
#pragma once

#include "store/store.h"

#define IMAGE_LAYER "image"

/* What an overlay with `userxattr` sets on a folder of its upper layer: if that was copied up from
 * the lower one, and if nothing of the lower one shows in it. */
#define OVERLAY_ORIGIN "user.overlay.origin"
#define OVERLAY_OPAQUE "user.overlay.opaque"

/* What the jail makes in a layer while it replaces a file or a folder, and a kill may leave there.
 * The mark is a link to the name of the folder. */
struct spare_names {
    char file[32], folder[32], mark[32];
};

struct spare_names spare_names(const char *sandbox_id);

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
        const char *path;
    } items[MOST_CHANGES];
    size_t used;
    char text[1 << 20];
};

struct collected {
    size_t count;
    uint64_t size;  /* that the layers take */
    size_t omitted; /* how many parts were left out */
    struct error first_omission;
    struct change_list list;
};

struct collection {
    const struct stored *stored; /* all that its layers hold is hostile */
    bool is_running;             /* they may still change, and must be left as they are */
    usec_t since;                /* if not 0, leave out what has not changed since then */

    int manifest; /* where to write that alone, without the hashes of new files; or -1 */
    int archive;  /* where to write the whole, which may be a pipe; or -1 */

    /* May be NULL. It is called in another process, as the archive is written. */
    void (*progress)(uint64_t done, uint64_t total, void *context);
    void *context;
};

/* Works in a child that has power over the layers, and loads libarchive and nettle only if it needs
 * them. `*collected` is set even on failure, and is never freed. */
int changes_collect(const struct collection *collection, const struct collected **collected,
                    struct error *error);

/* Opens the upper folder of layer `number`. Returns -1 with errno. */
int layer_open_upper(const struct stored *stored, size_t number, int flags);

/* A quick test: whether the layers are surely empty. */
bool layers_are_empty(const struct stored *stored);
