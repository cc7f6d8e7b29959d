/* The type, metadata and hash of a file on one side of a change. No owners or set-id bits. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/stat.h>

#include "base/strings.h"
#include "changes/digest.h"

/* On the new side, TYPE_SPECIAL is always a FIFO. */
enum file_type { TYPE_NONE, TYPE_FILE, TYPE_FOLDER, TYPE_LINK, TYPE_SPECIAL };

struct file_info {
    enum file_type type;
    mode_t mode;   /* within 0777; that of a link is 0777 */
    uint64_t size; /* of a file */
    char *target;  /* of a link */
    bool hashed;   /* `digest` is valid */
    bool sparse;   /* `digest` is a sparse hash; see digest.h */
    struct digest digest;
    bool indexed; /* the file is git's index, and `index` is a hash of what is staged in it */
    struct digest index;

    /* On the new side only. files_alike() ignores them. */
    struct timespec modified; /* of a file; 0 if it is not known */
    char *xattrs;             /* as in base/xattrs.h; NULL if the same as on the old side */
};

/* "file", "folder", "link" or "special", and NULL for TYPE_NONE. */
const char *file_type_name(enum file_type type);

/* Fills `info` from an lstat of `name`, without a hash. A missing name, or a negative `folder`,
 * gives TYPE_NONE. Returns -1 with errno. */
int file_info_inspect(struct file_info *info, struct stat *status, int folder, const char *name);

/* Hashes the file at `path` beneath `folder`. Returns -1 with errno. */
int file_info_hash(struct file_info *info, int folder, const char *path);

/* The same with a hash of the given kind, for comparing with another file's. */
int file_info_hash_as(struct file_info *info, int folder, const char *path, bool sparse);

/* These set `index`, if the file is in the format of git's index. */
void file_info_set_index(struct file_info *info, const char *data, size_t size,
                         const struct strings *hidden);
void file_info_read_index(struct file_info *info, int folder, const char *path,
                          const struct strings *hidden);
bool files_share_index(const struct file_info *one, const struct file_info *other);

/* Whether both have the same type, mode, size and link target. */
bool files_alike(const struct file_info *one, const struct file_info *other);

/* Whether both are hashed files with the same content. */
bool files_share_content(const struct file_info *one, const struct file_info *other);

void file_info_free(struct file_info *info);
