#include "cmd/oci/copy-up.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/sendfile.h>
#include <unistd.h>

#include "base/file.h"
#include "base/tree.h"

enum { DEEPEST = 128 };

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

/* Safe before a folder is filled: the caller's capabilities override its mode and owner. */
static int copy_attributes(int to, const char *name, const struct stat *status)
{
    /* EINVAL: the owner's id is not mapped in the container. */
    if (fchownat(to, name, status->st_uid, status->st_gid, AT_SYMLINK_NOFOLLOW) < 0 &&
        errno != EINVAL)
        return -1;
    return S_ISLNK(status->st_mode) ? 0 : fchmodat(to, name, status->st_mode & ALLPERMS, 0);
}

/* `context` holds a descriptor of the destination folder at each depth. */
static int copy_entry(const struct tree_entry *entry, unsigned char type, void *context)
{
    int *copies = context;
    struct stat status;

    (void)type;
    if (entry->depth == 0)
        return TREE_DESCEND;
    const int from = entry->folder, to = copies[entry->depth - 1];

    if (fstatat(from, entry->name, &status, AT_SYMLINK_NOFOLLOW) < 0)
        return -1;
    if (!S_ISDIR(status.st_mode) && !S_ISREG(status.st_mode) && !S_ISLNK(status.st_mode))
        return TREE_SKIP;
    if ((S_ISDIR(status.st_mode)   ? mkdirat(to, entry->name, S_IRWXU)
         : S_ISREG(status.st_mode) ? copy_file(from, to, entry->name)
                                   : copy_link(from, to, entry->name)) < 0 ||
        copy_attributes(to, entry->name, &status) < 0)
        return -1;
    if (!S_ISDIR(status.st_mode))
        return TREE_SKIP;
    close_fd(&copies[entry->depth]);
    copies[entry->depth] = openat(to, entry->name, O_PATH | O_DIRECTORY | O_CLOEXEC);
    return copies[entry->depth] < 0 ? -1 : TREE_DESCEND;
}

int copy_up(int from, int to)
{
    int copies[DEEPEST + 1];

    memset(copies, -1, sizeof(copies));
    copies[0] = to;
    const int result =
        tree_walk(from, ".", &(struct tree_visitor){DEEPEST, copy_entry, NULL, copies});

    for (size_t i = 1; i < COUNT(copies); i++)
        close_fd(&copies[i]);
    return result;
}
