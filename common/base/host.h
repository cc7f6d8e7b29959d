/* Looking at the host's files, to plan by what is there.
 *
 * A plan passes over what is missing or closed. A look that fails for want of memory or
 * descriptors, or on a bad disk, says neither: what it missed may be a .git or a credential.
 * So the first such failure is kept, and host_calls_check() stops the run for it. */
#pragma once

#include <dirent.h>
#include <stdbool.h>
#include <sys/stat.h>

#include "base/error.h"

/* Whether a call that fails with `number` has left its question open. */
bool is_inconclusive(int number);

/* Tells that a call about `path` has just failed. It keeps errno. */
void host_call_failed(const char *path);

/* Fails if a look has had no answer since the last check, and else leaves `error` alone. */
int host_calls_check(struct error *error);

/* As stat(), lstat(), realpath(), getcwd(), read_link(), open_folder() and next_entry(). */
int host_stat(const char *path, struct stat *status);
int host_lstat(const char *path, struct stat *status);
char *host_realpath(const char *path);
char *host_cwd(void);
char *host_readlink(const char *path);
DIR *host_opendir(const char *path);
struct dirent *host_readdir(DIR *folder, const char *path);

/* The bytes of a regular file, as from read_all(). Anything else gives EINVAL. */
char *host_read_file(const char *path, size_t limit, size_t *size);
