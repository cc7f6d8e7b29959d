/* What stands at a path, as far as a change cares: no times, owners or set-id bits. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/stat.h>

#include "changes/digest.h"

enum node_type { NODE_NONE, NODE_FILE, NODE_FOLDER, NODE_LINK, NODE_SPECIAL };

struct node {
    enum node_type type;
    mode_t mode;   /* within 0777; that of a link is 0777 */
    uint64_t size; /* of a file */
    char *target;  /* of a link */
    bool hashed;   /* `digest` is that of the file */
    struct digest digest;
};

/* "file", "folder", "link" or "special", and NULL for NODE_NONE. */
const char *node_type_name(enum node_type type);

/* Looks at `name` without following it, and hashes nothing. A missing name, or a negative `folder`,
 * gives NODE_NONE. Returns -1 with errno. */
int node_inspect(struct node *node, struct stat *status, int folder, const char *name);

/* Hashes the file at `path` beneath `folder`. Returns -1 with errno. */
int node_hash(struct node *node, int folder, const char *path);

/* Whether they agree in all but the content of a file. */
bool nodes_alike(const struct node *one, const struct node *other);

/* Whether both are hashed files with the same content. */
bool nodes_share_content(const struct node *one, const struct node *other);

/* Whether they are known to agree in everything. */
bool nodes_equal(const struct node *one, const struct node *other);

void node_free(struct node *node);

/* These stay beneath `folder`, follow no link and return -1 with errno. */

/* Opens a regular file for reading. Anything else gives EINVAL. */
int open_regular(int folder, const char *path);

/* Opens, with O_PATH, the folder that holds a relative path. */
int open_parent(int folder, const char *path);
