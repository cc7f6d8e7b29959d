/* A file in the cache that engines map or execute, and so must be able to trust.
 *
 *   KEY        the file
 *   KEY.seal   the inode, size and times that KEY had when it was whole. Any later change to
 *              KEY breaks the seal. The seal's own time says when KEY was last used.
 *
 * Only a runner writes here, never anything in a jail. A run holds a shared lock on its entry,
 * which spares it from eviction; writing one takes the lock of the folder. */
#pragma once

#include <stdbool.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/error.h"

enum { SEAL_SIZE = 128 };

struct cache_entry {
    int folder;
    char *path; /* without links */
    uint64_t cap;
    char seal[SEAL_SIZE];
    int fd; /* once it is open */
};

/* What changes whenever the file does. */
void file_stamp(const struct stat *status, char text[SEAL_SIZE]);

/* Finds the place of `key` in the cache's folder `kind`, whose size the variable `cap_name`, if
 * that is not NULL, may cap. Returns 1; or 0, with the reason, if the cache cannot be used; or -1
 * for a bad cap. */
int entry_locate(struct cache_entry *entry, const char *kind, const char *key, const char *cap_name,
                 struct error *error);

/* Opens it if it is there and its seal holds. */
bool entry_open(struct cache_entry *entry);

/* Whether `fd` is the file that was opened, unchanged. */
bool entry_matches(const struct cache_entry *entry, int fd);

/* Has the next run make it again. */
void entry_discard(const struct cache_entry *entry);

/* To write one: lock, begin, fill the file, commit (which opens it), and in any case unlock,
 * which also evicts the least recently used. `begin` and `commit` return -1 with errno. */
int entry_lock(const struct cache_entry *entry, usec_t time_limit, struct error *error);
int entry_begin(const struct cache_entry *entry);
int entry_commit(struct cache_entry *entry, int file);
void entry_unlock(const struct cache_entry *entry);
