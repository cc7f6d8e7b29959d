#include "cmd/oci/copy-up.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/sendfile.h>
#include <unistd.h>

#include "base/file.h"

enum { DEEPEST = 128 };

static int copy_folder(int from, int to, const char *name, unsigned depth);

static int copy_file(int from, int to, const char *name)
{
    AUTO_CLOSE int source = openat(from, name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    AUTO_CLOSE int copy =
        source < 0 ? -1 : openat(to, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    ssize_t sent = -1;

    while (copy >= 0 && (sent = sendfile(copy, source, NULL, 1 << 30)) > 0)
        continue;
    return sent < 0 ? -1 : 0;
}

static int copy_link(int from, int to, const char *name)
{
    AUTO_FREE char *target = read_link(from, name);

    return target ? symlinkat(target, to, name) : -1;
}

static int copy_entry(int from, int to, const char *name, unsigned depth)
{
    struct stat status;
    int result;

    if (fstatat(from, name, &status, AT_SYMLINK_NOFOLLOW) < 0)
        return -1;
    if (S_ISDIR(status.st_mode))
        result = mkdirat(to, name, S_IRWXU) < 0 ? -1 : copy_folder(from, to, name, depth + 1);
    else if (S_ISREG(status.st_mode))
        result = copy_file(from, to, name);
    else if (S_ISLNK(status.st_mode))
        result = copy_link(from, to, name);
    else
        return 0;
    /* The owner may be an id that the container lacks. */
    if (result < 0 || (fchownat(to, name, status.st_uid, status.st_gid, AT_SYMLINK_NOFOLLOW) < 0 &&
                       errno != EINVAL))
        return -1;
    return S_ISLNK(status.st_mode) ? 0 : fchmodat(to, name, status.st_mode & ALLPERMS, 0);
}

static int copy_folder(int from, int to, const char *name, unsigned depth)
{
    errno = ENAMETOOLONG;
    AUTO_CLOSEDIR DIR *listing = depth < DEEPEST ? open_folder(from, name) : NULL;
    AUTO_CLOSE int copy = listing ? openat(to, name, O_PATH | O_DIRECTORY | O_CLOEXEC) : -1;

    if (copy < 0)
        return -1;
    for (const struct dirent *entry; (entry = next_entry(listing));)
        if (copy_entry(dirfd(listing), copy, entry->d_name, depth) < 0)
            return -1;
    return 0;
}

int copy_up(int from, int to)
{
    return copy_folder(from, to, ".", 0);
}
