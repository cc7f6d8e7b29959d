/* What stands at a path, as far as a change cares: no owners or set-id bits. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/stat.h>

#include "base/strings.h"
#include "changes/digest.h"

/* A new node is special only if it is a FIFO. */
enum file_type { TYPE_NONE, TYPE_FILE, TYPE_FOLDER, TYPE_LINK, TYPE_SPECIAL };

struct file_info {
    enum file_type type;
    mode_t mode;   /* within 0777; that of a link is 0777 */
    uint64_t size; /* of a file */
    char *target;  /* of a link */
    bool hashed;   /* `digest` is that of the file */
    bool sparse;   /* and is of the kind for a file with holes */
    struct digest digest;
    bool indexed; /* the file is git's index, and `index` is a hash of what is staged in it */
    struct digest index;

    /* Of a new node only. They are carried, and not compared. */
    struct timespec modified; /* of a file; 0 if it is not known */
    char *xattrs;             /* as in base/xattrs.h; NULL if they are the old node's */
};

/* "file", "folder", "link" or "special", and NULL for TYPE_NONE. */
const char *file_type_name(enum file_type type);

/* Looks at `name` without following it, and hashes nothing. A missing name, or a negative `folder`,
 * gives TYPE_NONE. Returns -1 with errno. */
int file_info_inspect(struct file_info *info, struct stat *status, int folder, const char *name);

/* Hashes the file at `path` beneath `folder`. Returns -1 with errno. */
int file_info_hash(struct file_info *info, int folder, const char *path);

/* The same with a hash of the given kind, to compare with another node's. */
int file_info_hash_as(struct file_info *info, int folder, const char *path, bool sparse);

/* These set `index`, if the node is a file in the format of git's index. */
void file_info_set_index(struct file_info *info, const char *data, size_t size,
                         const struct strings *hidden);
void file_info_read_index(struct file_info *info, int folder, const char *path,
                          const struct strings *hidden);
bool files_share_index(const struct file_info *one, const struct file_info *other);

/* Whether they agree in all but the content of a file. */
bool files_alike(const struct file_info *one, const struct file_info *other);

/* Whether both are hashed files with the same content. */
bool files_share_content(const struct file_info *one, const struct file_info *other);

void file_info_free(struct file_info *info);
