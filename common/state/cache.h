/* The cache of images, compiled modules and VM templates. */
#pragma once

/* The absolute path of its folder, which may not exist. NULL if the caller has no home. */
char *cache_path(void);
