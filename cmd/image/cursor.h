/* The folder in which a root is being changed. It is writable while the cursor is there, and
 * has its mode and time back afterwards, so no list of folders to restore is needed.
 *
 * Links resolve as if the root were /. These return -1 with errno. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/stat.h>

enum { MOST_PARTS = 256 };

struct cursor {
    int root; /* not owned */
    int fd;   /* -1 if it is nowhere */
    char *path;
    struct stat before;
};

/* Goes to a folder of the root, making it and its parents if they are missing. Each that it makes
 * is taken off `*allowance`; past that it fails with E2BIG. */
int cursor_move(struct cursor *cursor, const char *path, uint64_t *allowance);

/* Goes to an open folder, and takes over the descriptor, even on failure. */
int cursor_enter(struct cursor *cursor, int fd);

void cursor_leave(struct cursor *cursor);

/* Opens a folder of the root. */
int open_in_root(int root, const char *path, unsigned resolve);

/* Cuts a path of the root in two. The folder of a name at the top is ".". */
char *split_path(const char *path, const char **name);

size_t count_parts(const char *path);
