/* A cursor is the folder of an image's root that is being changed. The folder is writable while
 * the cursor is in it, and gets its mode and time back afterwards, so no list is needed for that.
 *
 * Links resolve as if the root were /. The functions return -1 with errno. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/stat.h>

enum { MOST_PARTS = 256 };

struct cursor {
    int root; /* not owned */
    int fd;   /* -1 if it is in no folder */
    char *path;
    struct stat before;
};

/* Moves to a folder of the root, making it and its parents if they are missing. Decrements
 * `*allowance` for each folder made, and fails with E2BIG when none is left. */
int cursor_move(struct cursor *cursor, const char *path, uint64_t *allowance);

/* Goes to an open folder, and takes over the descriptor, even on failure. */
int cursor_enter(struct cursor *cursor, int fd);

void cursor_leave(struct cursor *cursor);

/* Opens a folder of the root. */
int open_in_root(int root, const char *path, unsigned resolve);

/* Splits a path into its folder, which is returned, and its name. The top folder is ".". */
char *split_path(const char *path, const char **name);

size_t count_parts(const char *path);
