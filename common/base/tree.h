/* Whole trees of files. These return -1 with errno. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct tree_entry {
    int folder; /* that holds it */
    const char *name;
    const char *path; /* the top's name, and the names on the way from there */
    unsigned depth;   /* 0 for the top */
};

enum { TREE_SKIP, TREE_DESCEND };

struct tree_visitor {
    unsigned deepest; /* a folder at this depth is not listed, and gives ENAMETOOLONG */

    /* For each entry, before what is in it. `type` is a DT_* value, or DT_UNKNOWN for the top.
     * Returns one of the two values above, or -1 to stop the walk. */
    int (*enter)(const struct tree_entry *entry, unsigned char type, void *context);

    /* After what is in a folder, with the errno if that could not be listed, or else 0. Returns -1
     * to stop the walk. If it is NULL, such a folder stops it. */
    int (*leave)(const struct tree_entry *entry, int number, void *context);
    void *context;
};

/* Walks depth first, by descriptors, and follows no link. */
int tree_walk(int folder, const char *name, const struct tree_visitor *visitor);

/* Removes `name` and all that is in it, however deep or closed. No sandbox may be changing it. */
int tree_remove(int folder, const char *name);

/* Adds up the space that a tree takes, with at least 4 KiB for each name. The tree may be changing.
 * Returns false if a part could not be seen. */
bool tree_measure(int folder, const char *name, uint64_t *bytes);
