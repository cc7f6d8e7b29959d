/* Whole trees of files. These return -1 with errno. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct tree_entry {
    int folder; /* the folder that holds the entry */
    const char *name;
    const char *path; /* the top's name, and the names on the way from there */
    unsigned depth;   /* 0 for the top */
};

enum { TREE_SKIP, TREE_DESCEND };

struct tree_visitor {
    unsigned deepest; /* a folder at this depth is not listed, and gives ENAMETOOLONG */

    /* Called for each entry, before its contents. `type` is a DT_* value, or DT_UNKNOWN for the
     * top. Returns TREE_SKIP, TREE_DESCEND, or -1 to stop the walk. */
    int (*enter)(const struct tree_entry *entry, unsigned char type, void *context);

    /* Called after a folder's contents, with the errno if it could not be listed, or else 0.
     * Returns -1 to stop the walk. If `leave` is NULL, an unlistable folder stops the walk. */
    int (*leave)(const struct tree_entry *entry, int number, void *context);
    void *context;
};

/* Walks depth first, by descriptors, and follows no link. */
int tree_walk(int folder, const char *name, const struct tree_visitor *visitor);

/* Removes `name` recursively, whatever the depth and modes. No sandbox may be changing it. */
int tree_remove(int folder, const char *name);

/* Adds up the space that a tree takes, with at least 4 KiB for each name. The tree may be changing.
 * Returns false if a part could not be seen. */
bool tree_measure(int folder, const char *name, uint64_t *bytes);
