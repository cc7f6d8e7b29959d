/* The host's side of a copy. */
#pragma once

#include "base/error.h"
#include "base/strings.h"

/* The same path, absolute and without links, except the last if not `follow`; the last part may be
 * missing. A link in one of the `writable` folders may be a sandbox's doing, and is refused. The
 * result must be opened in a way that follows no link. */
char *host_path_settle(const char *path, bool follow, const struct strings *writable,
                       struct error *error);
