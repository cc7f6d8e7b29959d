/* What stands at a path, as far as a change cares: no owners or set-id bits. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/stat.h>

#include "base/strings.h"
#include "changes/digest.h"

/* A new node is special only if it is a FIFO. */
enum node_type { NODE_NONE, NODE_FILE, NODE_FOLDER, NODE_LINK, NODE_SPECIAL };

struct node {
    enum node_type type;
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

/* "file", "folder", "link" or "special", and NULL for NODE_NONE. */
const char *node_type_name(enum node_type type);

/* Looks at `name` without following it, and hashes nothing. A missing name, or a negative `folder`,
 * gives NODE_NONE. Returns -1 with errno. */
int node_inspect(struct node *node, struct stat *status, int folder, const char *name);

/* Hashes the file at `path` beneath `folder`. Returns -1 with errno. */
int node_hash(struct node *node, int folder, const char *path);

/* The same with a hash of the given kind, to compare with another node's. */
int node_hash_as(struct node *node, int folder, const char *path, bool sparse);

/* These set `index`, if the node is a file in the format of git's index. */
void node_set_index(struct node *node, const char *data, size_t size, const struct strings *hidden);
void node_read_index(struct node *node, int folder, const char *path, const struct strings *hidden);
bool nodes_share_index(const struct node *one, const struct node *other);

/* Whether they agree in all but the content of a file. */
bool nodes_alike(const struct node *one, const struct node *other);

/* Whether both are hashed files with the same content. */
bool nodes_share_content(const struct node *one, const struct node *other);

void node_free(struct node *node);
