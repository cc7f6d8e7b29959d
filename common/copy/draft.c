#include "copy/draft.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#include "base/file.h"

enum { FLAGS = O_NOCTTY | O_NONBLOCK | O_CLOEXEC };

int copy_until_end(int from, int to)
{
    static char chunk[1 << 16];
    ssize_t got;

    while ((got = read(from, chunk, sizeof(chunk))) > 0)
        if (write_all(to, chunk, (size_t)got) < 0)
            return -1;
    return (int)got;
}

int draft_open(struct draft *draft, int folder, const char *target, bool may_overwrite)
{
    *draft = (struct draft){.target = target, .may_overwrite = may_overwrite};
    if (atomic_open(&draft->file, folder, 0600) >= 0)
        return 0;
    if (!may_overwrite || (errno != EROFS && errno != EACCES))
        return -1;
    int reason = errno;

    draft->is_in_place = true;
    draft->file.fd = openat(folder, target, O_WRONLY | FLAGS);
    errno = errno == ENOENT ? reason : errno;
    return draft->file.fd < 0 ? -1 : 0;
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
    AUTO_CLOSE int fd = openat(draft->file.folder, draft->target, O_WRONLY | FLAGS);

    return fd < 0 || lseek(draft->file.fd, 0, SEEK_SET) < 0 ||
                   copy_until_end(draft->file.fd, fd) < 0
               ? -1
               : cut_here(fd);
}

int draft_commit(struct draft *draft)
{
    if (draft->is_in_place)
        return cut_here(draft->file.fd) < 0 ? -1 : close(take_fd(&draft->file.fd));
    if (atomic_commit(&draft->file, draft->target) == 0)
        return 0;
    return draft->may_overwrite && draft->file.has_name && (errno == EBUSY || errno == EPERM)
               ? overwrite(draft)
               : -1;
}

void draft_discard(struct draft *draft)
{
    atomic_discard(&draft->file);
}
