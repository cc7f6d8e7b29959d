/* Paths in a container's root, which is untrusted and may be changing. The first two functions
 * return an O_PATH descriptor, or -1 with errno. */
#pragma once

#include <stdbool.h>

/* Links resolve as if `root` were /. */
int target_open(int root, const char *path, unsigned resolve);

/* Like target_open(), but makes a missing folder or empty file, and its parents. */
int target_make(int root, const char *path, bool is_folder);

bool target_is_root(int root, int target);
