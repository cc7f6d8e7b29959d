/* Looking at the host's files, to plan by what is there.
 *
 * A plan passes over what is missing or closed. A look that fails for want of memory or
 * descriptors, or on a bad disk, says neither: what it missed may be a .git or a credential.
 * So the first such failure is kept, and look_check() stops the run for it. */
#pragma once

#include <dirent.h>
#include <stdbool.h>
#include <sys/stat.h>

#include "base/error.h"

/* Whether a call that fails with `number` has left its question open. */
bool is_no_answer(int number);

/* Tells that a call about `path` has just failed. It keeps errno. */
void look_failed(const char *path);

/* Fails if a look has had no answer since the last check, and else leaves `error` alone. */
int look_check(struct error *error);

/* As stat(), lstat(), realpath(), getcwd(), read_link(), open_folder() and next_entry(). */
int look_stat(const char *path, struct stat *status);
int look_lstat(const char *path, struct stat *status);
char *look_real_path(const char *path);
char *look_cwd(void);
char *look_link(const char *path);
DIR *look_folder(const char *path);
struct dirent *look_entry(DIR *folder, const char *path);

/* The bytes of a regular file, as from read_all(). Anything else gives EINVAL. */
char *look_text(const char *path, size_t limit, size_t *size);
