/* A file in the cache that engines map or execute, and so must be able to trust.
 *
 *   KEY        the file
 *   KEY.seal   the inode, size and times that KEY had when it was whole. Any later change to
 *              KEY breaks the seal. The seal's own time says when KEY was last used.
 *
 * Only a runner writes here: a jail may fill a file only while that has no name. A run holds a
 * shared lock on its entry, which prevents eviction; a writer locks the folder. */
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

/* Formats the inode, size and times, which change whenever the file does. */
void file_stamp(const struct stat *status, char text[SEAL_SIZE]);

/* Finds the path for `key` in the cache's folder `kind`. `cap_name` is the environment variable
 * that caps the folder's size, or NULL. Returns 1; or 0, with the reason, if the cache cannot be
 * used; or -1 for a bad cap. */
int entry_locate(struct cache_entry *entry, const char *kind, const char *key, const char *cap_name,
                 struct error *error);

/* Opens the entry if it exists and matches its seal. */
bool entry_open(struct cache_entry *entry);

/* Whether `fd` is the file that was opened, unchanged. */
bool entry_matches(const struct cache_entry *entry, int fd);

/* Removes the seal, so that the next run makes the entry again. */
void entry_discard(const struct cache_entry *entry);

/* To write an entry: lock, begin, fill the file, commit (which opens it), and in any case unlock,
 * which also evicts the least recently used. `begin` and `commit` return -1 with errno. */
int entry_lock(const struct cache_entry *entry, usec_t time_limit, struct error *error);
int entry_begin(const struct cache_entry *entry);
int entry_commit(struct cache_entry *entry, int file);
void entry_unlock(const struct cache_entry *entry);

/* In place of `begin` and `commit`, for a large file. It has no name until it is committed, so a
 * kill leaves nothing behind. It is open for reading too. Not every file system has such files. */
int entry_begin_unnamed(const struct cache_entry *entry);
int entry_commit_unnamed(struct cache_entry *entry, int file);
