/* Places in a container's root, which is hostile, and may be changing. These return an O_PATH
 * descriptor, or -1 with errno. */
#pragma once

#include <stdbool.h>

/* Links resolve as if `root` were /. */
int target_open(int root, const char *path, unsigned resolve);

/* Makes what is missing: a folder, or else an empty file. */
int target_make(int root, const char *path, bool is_folder);

bool target_is_root(int root, int target);
