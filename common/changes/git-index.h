/* Git's index file, as gitformat-index(5) describes it: versions 2 to 4, with SHA-1 or SHA-256.
 * Its bytes may be hostile. */
#pragma once

#include <sys/stat.h>

#include "base/strings.h"
#include "changes/digest.h"
#include "core/view/spec.h"

enum { GIT_INDEX_MOST_BYTES = 256 << 20 };

struct git_entry {
    const char *fixed; /* the cached stat data, the mode and the object's name */
    char *path;
    uint16_t flags, extended_flags;
};

struct git_index {
    size_t hash_size;
    struct git_entry *entries; /* sorted by path */
    size_t count;
    const char *extensions;
    size_t extensions_size;
    bool is_split; /* most entries are in another file */
};

/* Whether a file at that path is an index, as in .git/index and .git/modules/NAME/index. */
bool is_git_index_path(const char *path);

/* Returns false if `data` is not a valid index. The result points into `data`. */
bool git_index_parse(struct git_index *index, const char *data, size_t size);

/* The same with only the entries whose paths start with one of `wanted`, which is sorted. */
bool git_index_parse_some(struct git_index *index, const char *data, size_t size,
                          const struct strings *wanted);

/* Changes the uid and the gid that are cached for the files, in place, if `data` is a valid index.
 */
bool git_index_change_owner(char *data, size_t size, struct owner old, struct owner new);

void git_index_free(struct git_index *index);

/* The first entry with that path, or NULL. */
const struct git_entry *git_index_find(const struct git_index *index, const char *path);

/* Whether the entry is one of `paths`, or lies beneath one. */
bool git_entry_is_under(const struct git_entry *entry, const struct strings *paths);

/* Whether the file has the time and the size that it had when git last saw it unchanged. */
bool git_entry_has_stat(const struct git_entry *entry, const struct stat *status);

/* The skip-worktree bit, with which git assumes that the file is unchanged. */
bool git_entry_is_skipped(const struct git_entry *entry);
void git_entry_set_skipped(struct git_entry *entry, bool skipped);

/* The object name of an empty file; and whether an entry is staged as an empty file. */
void git_name_of_empty(void *name, size_t hash_size);
bool git_entry_is_empty(const struct git_index *index, const struct git_entry *entry);

/* Whether `data` is the content that is staged for an entry. */
bool git_entry_has_content(const struct git_index *index, const struct git_entry *entry,
                           const char *data, size_t size);

/* A hash of what is staged. It leaves out what `git status` refreshes, and the skip-worktree bits
 * beneath `hidden`. */
struct digest git_index_digest(const struct git_index *index, const struct strings *hidden);

/* Serialises the index. */
char *git_index_format(const struct git_index *index, size_t *size);
