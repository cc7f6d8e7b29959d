/* The host's side of a copy. */
#pragma once

#include "base/error.h"
#include "base/strings.h"

/* The same path, absolute and without links, except the last if not `follow`; the last part may be
 * missing. A link in one of the `writable` folders may be a sandbox's doing, and is refused, as is
 * a branded one. The result must be opened in a way that follows no link. */
char *host_path_settle(const char *path, bool follow, const struct strings *writable,
                       struct error *error);

/* Marks a link that has come out of a sandbox. Returns -1 with errno. */
int host_path_brand(int folder, const char *name);
