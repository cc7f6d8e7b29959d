#include "copy/draft.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"

enum { FLAGS = O_NOCTTY | O_NONBLOCK | O_CLOEXEC };

int pour(int from, int to)
{
    static char chunk[1 << 16];
    ssize_t got;

    while ((got = read(from, chunk, sizeof(chunk))) > 0)
        if (write_all(to, chunk, (size_t)got) < 0)
            return -1;
    return (int)got;
}

/* Without a name, nothing is left when the copy is killed. */
int draft_open(struct draft *draft, int folder, const char *target, bool may_overwrite)
{
    *draft = (struct draft){openat(folder, ".", O_TMPFILE | O_RDWR | O_CLOEXEC, 0600), folder,
                            target, may_overwrite, .form = DRAFT_NAMELESS};
    snprintf(draft->name, sizeof(draft->name), ".sbx-cp.%x.%jx", getpid(), (uintmax_t)now());
    if (draft->fd >= 0)
        return 0;
    draft->form = DRAFT_NAMED;
    draft->fd = openat(folder, draft->name, O_RDWR | O_CREAT | O_EXCL | FLAGS, 0600);
    if (draft->fd >= 0 || !may_overwrite || (errno != EROFS && errno != EACCES))
        return draft->fd < 0 ? -1 : 0;
    int reason = errno;

    draft->form = DRAFT_IN_PLACE;
    draft->fd = openat(folder, target, O_WRONLY | FLAGS);
    errno = errno == ENOENT ? reason : errno;
    return draft->fd < 0 ? -1 : 0;
}

static int cut_here(int fd)
{
    off_t end = lseek(fd, 0, SEEK_CUR);
    struct stat status;

    if (end < 0 || fstat(fd, &status) < 0)
        return -1;
    return status.st_size > end ? ftruncate(fd, end) : 0;
}

static int overwrite(const struct draft *draft)
{
    AUTO_CLOSE int fd = openat(draft->folder, draft->target, O_WRONLY | FLAGS);

    return fd < 0 || lseek(draft->fd, 0, SEEK_SET) < 0 || pour(draft->fd, fd) < 0 ? -1
                                                                                  : cut_here(fd);
}

int draft_commit(struct draft *draft)
{
    AUTO_FREE char *path = xasprintf("/proc/self/fd/%d", draft->fd);

    if (draft->form == DRAFT_IN_PLACE)
        return cut_here(draft->fd) < 0 ? -1 : close(take_fd(&draft->fd));
    if (draft->form == DRAFT_NAMELESS &&
        linkat(AT_FDCWD, path, draft->folder, draft->name, AT_SYMLINK_FOLLOW) < 0)
        return -1;
    draft->form = DRAFT_NAMED;
    /* A remote file system tells of failed writes on each close. */
    if (close(fcntl(draft->fd, F_DUPFD_CLOEXEC, 0)) < 0)
        return -1;
    if (renameat(draft->folder, draft->name, draft->folder, draft->target) == 0)
        return close(take_fd(&draft->fd));
    return draft->may_overwrite && (errno == EBUSY || errno == EPERM) ? overwrite(draft) : -1;
}

void draft_discard(struct draft *draft)
{
    if (draft->fd >= 0 && draft->form == DRAFT_NAMED)
        unlinkat(draft->folder, draft->name, 0);
    close_fd(&draft->fd);
}
