/* The caches that the store keeps for a project, from one writable run there to the next.
 *
 *   caches/ID.INODE.BIRTH/   named after the project's folder, so that a new folder at the same
 * path does not inherit them record.json            as for any entry (store.h); its mtime is the
 * last use own/NAME/              a cache that the host lacks, or whose copy on the host is not
 * shown. Runs share it, as they would outside N/NAME/, N/NAME.work/  the upper and work folders of
 * an overlay on the host's cache
 *
 * Two overlays cannot share an upper folder, so each run writes a layer N of its own, above the
 * layers of the runs that have ended. A layer's flock() is exclusive for the run that writes it,
 * and shared for those that read it. A run first merges the layers that nobody uses. So nothing is
 * left to do when a run ends, and a kill loses nothing. No run writes layer 0, which keeps no
 * removals: a cache that was cleaned inside must not hide the host's for ever.
 *
 * Each run has a shared lock on the entry, and while it chooses layers an exclusive one on own/. */
#pragma once

#include "core/view/view.h"
#include "store/store.h"

#define CACHES_PART "caches"

enum { MOST_LOWER_LAYERS = 8 };

struct kept_caches {
    struct stored stored; /* without a `path` if nothing is kept */
    int own;
    bool is_new, is_too_large;

    /* The layers that this run has locked: its own, and those beneath, newest first. */
    struct cache_layer {
        unsigned number;
        int fd;
    } layers[1 + MOST_LOWER_LAYERS];
    size_t layer_count;
};

#define KEPT_CACHES_NONE ((struct kept_caches){STORED_NONE, .own = -1})

/* Opens the caches of `project`, a folder without links, and makes the entry on first use. */
int kept_caches_open(struct kept_caches *caches, const char *project, bool has_subordinate_ids,
                     struct error *error);

/* The path of own/NAME, a folder or a file, which is made if need be. NULL with errno. */
char *kept_caches_own(const struct kept_caches *caches, const char *name, mode_t type);

/* Makes this run's layer for that cache, and returns the plan of its overlay. NULL with errno. */
struct layer_plan *kept_caches_layer(struct kept_caches *caches, const char *name);

/* After the run. Drops these caches if they are too large, and now and then trims the others. */
void kept_caches_close(struct kept_caches *caches);

/* cache-trim.c */

/* The bytes of the files in an entry of CACHES_PART. */
uint64_t kept_caches_measure(const struct stored *stored);

/* The name of the entry for that project as it is now, or NULL if the folder is gone. */
char *kept_caches_name(const char *project, bool has_subordinate_ids);

/* Drops the caches of projects that are gone or have not been used for 30 days, and then the least
 * recently used, until the rest are within the store's limits. Sizes are checked once a day. */
void kept_caches_trim(const struct stored *spared, bool is_new);
