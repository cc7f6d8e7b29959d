#include "base/host.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/file.h"

static struct error first_failure;

bool is_inconclusive(int number)
{
    return number == ENOMEM || number == EMFILE || number == ENFILE || number == EAGAIN ||
           number == EIO;
}

void host_call_failed(const char *path)
{
    int number = errno;

    if (is_inconclusive(number) && !first_failure.number)
        fail_errno(&first_failure, "cannot examine '%s'", path);
    errno = number;
}

int host_calls_check(struct error *error)
{
    if (!first_failure.number)
        return 0;
    *error = first_failure;
    first_failure.number = 0;
    return -1;
}

static int checked(int result, const char *path)
{
    if (result < 0)
        host_call_failed(path);
    return result;
}

static void *found(void *result, const char *path)
{
    if (!result)
        host_call_failed(path);
    return result;
}

int host_stat(const char *path, struct stat *status)
{
    return checked(stat(path, status), path);
}

int host_lstat(const char *path, struct stat *status)
{
    return checked(lstat(path, status), path);
}

char *host_realpath(const char *path)
{
    return found(realpath(path, NULL), path);
}

char *host_cwd(void)
{
    return found(getcwd(NULL, 0), ".");
}

char *host_readlink(const char *path)
{
    return found(read_link(AT_FDCWD, path), path);
}

DIR *host_opendir(const char *path)
{
    return found(open_folder(AT_FDCWD, path), path);
}

struct dirent *host_readdir(DIR *folder, const char *path)
{
    errno = 0;
    return found(next_entry(folder), path);
}

char *host_read_file(const char *path, size_t limit, size_t *size)
{
    struct stat status;

    if (host_stat(path, &status) < 0)
        return NULL;
    errno = EINVAL;
    AUTO_CLOSE int file =
        S_ISREG(status.st_mode) ? open(path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC) : -1;

    return found(file < 0 ? NULL : read_all(file, limit, size), path);
}

struct file_identity file_identify(int at, const char *path)
{
    struct statx status;

    if (statx(at, path, AT_SYMLINK_NOFOLLOW | AT_NO_AUTOMOUNT, STATX_INO | STATX_BTIME, &status) <
        0) {
        host_call_failed(path);
        return (struct file_identity){0};
    }
    if (!(status.stx_mask & STATX_BTIME))
        status.stx_btime = (struct statx_timestamp){0};
    return (struct file_identity){status.stx_ino, status.stx_btime.tv_sec,
                                  status.stx_btime.tv_nsec};
}
