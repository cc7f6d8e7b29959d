/* The cache of images, compiled modules and VM templates. */
#pragma once

#include "base/error.h"

/* The absolute path of its folder, which may not exist. NULL if the caller has no home. */
char *cache_path(void);

/* Makes that folder and its parents. They belong to the owner of the one above, who under sudo
 * is not the caller. Returns -1 with errno. */
int cache_make(const char *path);

/* Opens the caller's own folder `kind` in it, making that if need be. `path` has no links. */
int cache_open(const char *kind, char **path, struct error *error);
