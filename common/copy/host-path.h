/* The host's side of a copy. */
#pragma once

#include "base/error.h"
#include "base/strings.h"

/* Makes `path` absolute and resolves its links, except the last if not `follow`; the last part may
 * be missing. Refuses a link in a `writable` folder, which a sandbox may have made, and a link
 * marked by host_path_brand(). The result must be opened in a way that follows no link. */
char *host_path_settle(const char *path, bool follow, const struct strings *writable,
                       struct error *error);

/* Marks a link that has come out of a sandbox. Returns -1 with errno. */
int host_path_brand(int folder, const char *name);
