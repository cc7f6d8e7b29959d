/* The module's file, which the runner only hashes and copies. */
#pragma once

#include "base/error.h"
#include "core/view/view.h"

enum { KEY_LENGTH = 64 };

/* Opens the module. Fails with the status that a shell would give, 126 or 127. */
int source_open_file(const char *path, struct error *error);

/* The same for a path in an image or a container. */
int source_open_within(const struct view *view, const char *path, struct error *error);

/* Reads a file to its end, and gives the SHA-256 of `settings` and its bytes, in hexadecimal.
 * If `copy` is not negative, the same bytes go there, and it is sealed. */
int source_digest(int file, const char *path, const char *settings, int copy,
                  char key[KEY_LENGTH + 1], struct error *error);
