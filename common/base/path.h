/* Paths as text. Nothing here looks at the file system. */
#pragma once

#include <stdbool.h>

/* `path` if it is absolute, or else `path` under `folder`, without "." and
 * repeated or trailing slashes. ".." stays: what it means depends on links. */
char *path_join(const char *folder, const char *path);

/* Whether `path` is "~" or starts with "~/". */
bool path_has_tilde(const char *path);

/* Whether `path` has a character that fnmatch() treats as a wildcard. */
bool path_has_wildcard(const char *path);

/* A copy with such a tilde replaced by `home`, or by "/" if `home` is NULL or empty. */
char *path_expand_tilde(const char *path, const char *home);

/* For clean absolute paths: the part of `path` under `folder` with no leading
 * slash, "" if they are the same, and NULL if `path` lies elsewhere. */
const char *path_under(const char *path, const char *folder);

/* The parent of a clean absolute path. The parent of "/" is "/". */
char *path_parent(const char *path);

/* What follows the last slash. */
const char *path_name(const char *path);
