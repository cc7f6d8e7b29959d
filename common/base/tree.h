/* Whole trees of files. */
#pragma once

/* Removes `name` and all that is in it, however deep or closed, without following a link. No
 * sandbox may be changing it. Returns -1 with errno. */
int tree_remove(int folder, const char *name);
