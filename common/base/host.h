/* Host calls: examining the host's files in order to plan a sandbox.
 *
 * A plan skips files that are missing or inaccessible. A call that fails for lack of memory or
 * descriptors, or on a bad disk, shows neither, and may have missed a .git or a credential. So the
 * first such failure is recorded, and host_calls_check() then stops the run. */
#pragma once

#include <dirent.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/stat.h>

#include "base/error.h"

/* Whether the errno `number` is a shortage or an I/O error, and so says nothing about the file. */
bool is_inconclusive(int number);

/* Records that a call on `path` has just failed, if errno is inconclusive. Keeps errno. */
void host_call_failed(const char *path);

/* Fails if a host call was inconclusive since the last check. Otherwise leaves `error` alone. */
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

/* Distinguishes a file from a later one at the same path, which may reuse the inode number. */
struct file_identity {
    uint64_t inode; /* 0 if there is no file */
    int64_t born_seconds, born_nanoseconds;
};

struct file_identity file_identify(int at, const char *path);
