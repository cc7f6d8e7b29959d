#include "cmd/image/cursor.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/openat2.h>
#include <stdlib.h>

#include "base/file.h"
#include "base/path.h"
#include "base/strings.h"

enum { MOST_LINKS = 8 };

struct way {
    int root;
    unsigned links;
    uint64_t allowance;
};

size_t count_parts(const char *path)
{
    size_t parts = 1;

    for (; *path; path++)
        parts += *path == '/';
    return parts;
}

int open_in_root(int root, const char *path, unsigned resolve)
{
    return open_resolved(root, path, O_RDONLY | O_DIRECTORY,
                         RESOLVE_IN_ROOT | RESOLVE_NO_XDEV | resolve);
}

char *split_path(const char *path, const char **name)
{
    const char *slash = strrchr(path, '/');

    *name = slash ? slash + 1 : path;
    return slash && slash > path ? xstrndup(path, (size_t)(slash - path)) : xstrdup(".");
}

static bool is_closed(const struct stat *status)
{
    return (status->st_mode & S_IRWXU) != S_IRWXU;
}

int cursor_enter(struct cursor *cursor, int fd)
{
    AUTO_CLOSE int folder = fd;

    if (folder < 0)
        return -1;
    cursor_leave(cursor);
    if (fstat(folder, &cursor->before) < 0 ||
        (is_closed(&cursor->before) && fchmod(folder, cursor->before.st_mode | S_IRWXU) < 0))
        return -1;
    cursor->fd = take_fd(&folder);
    return 0;
}

void cursor_leave(struct cursor *cursor)
{
    int number = errno;

    if (cursor->fd >= 0) {
        if (is_closed(&cursor->before))
            fchmod(cursor->fd, cursor->before.st_mode);
        futimens(cursor->fd, (struct timespec[]){cursor->before.st_mtim, cursor->before.st_mtim});
    }
    close_fd(&cursor->fd);
    free(take_pointer(&cursor->path));
    errno = number;
}

static int make_way(struct way *way, const char *path);

/* Makes the last component. If that is a dangling link, makes the link's target. */
static int make_last(struct way *way, const char *path)
{
    const char *name;
    AUTO_FREE char *above = split_path(path, &name);
    AUTO(cursor_leave) struct cursor parent = {.fd = -1};

    if (cursor_enter(&parent, make_way(way, above)) < 0)
        return -1;
    errno = E2BIG;
    if (!way->allowance)
        return -1;
    way->allowance--;
    if (mkdirat(parent.fd, name, 0755) == 0)
        return 0;
    if (errno != EEXIST)
        return -1;
    AUTO_FREE char *target = read_link(parent.fd, name);

    if (!target)
        return 0;
    cursor_leave(&parent);
    errno = ELOOP;
    if (++way->links > MOST_LINKS)
        return -1;
    AUTO_FREE char *base = path_join("/", above);
    AUTO_FREE char *real = path_join(base, target);

    errno = ENAMETOOLONG;
    AUTO_CLOSE int made = count_parts(real) > MOST_PARTS ? -1 : make_way(way, real);

    return made < 0 ? -1 : 0;
}

static int make_way(struct way *way, const char *path)
{
    int fd = open_in_root(way->root, path, 0);

    if (fd >= 0 || errno != ENOENT || streq(path, "."))
        return fd;
    return make_last(way, path) < 0 ? -1 : open_in_root(way->root, path, 0);
}

int cursor_move(struct cursor *cursor, const char *path, uint64_t *allowance)
{
    struct way way = {.root = cursor->root, .allowance = *allowance};

    if (cursor->path && streq(cursor->path, path))
        return 0;
    cursor_leave(cursor);
    if (cursor_enter(cursor, make_way(&way, path)) < 0)
        return -1;
    *allowance = way.allowance;
    cursor->path = xstrdup(path);
    return 0;
}
