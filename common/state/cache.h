/* The cache of images, compiled modules and VM templates. */
#pragma once

#include <stdint.h>

/* The absolute path of its folder, which may not exist. NULL if the caller has no home. */
char *cache_path(void);

/* Makes that folder and its parents. They belong to the owner of the one above, who under sudo
 * is not the caller. Returns -1 with errno. */
int cache_make(const char *path);

/* Removes the least recently used files of one of its subfolders, until they take at most `cap`
 * bytes of disk. File NAME was last used when NAME + `suffix` was modified, and that goes with
 * it. A file that somebody has locked is in use, and stays. */
void cache_trim(int folder, const char *suffix, uint64_t cap);
