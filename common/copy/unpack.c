/* Making a tree from a stream that may be hostile, in a folder that may be changing. */
#include <errno.h>
#include <fcntl.h>
#include <linux/openat2.h>
#include <unistd.h>

#include "base/file.h"
#include "copy/draft.h"
#include "copy/host-path.h"
#include "copy/stream.h"

struct unpacking {
    FILE *in;
    bool on_host;
    int top; /* the outermost folder, once it is open */
    struct error *error;
};

/* The current piece. */
static struct piece piece;

static int unpack_entry(struct unpacking *unpacking, int folder, const char *name,
                        const char *title, unsigned depth);

static int fail_write(struct unpacking *unpacking, const char *title)
{
    return fail_errno(unpacking->error, "cannot write '%s'", title);
}

static int next(struct unpacking *unpacking)
{
    if (piece_read(unpacking->in, &piece, unpacking->error) < 0)
        return -1;
    if (piece.header.type != PIECE_END)
        return 0;
    fail(unpacking->error, "the copy broke off");
    unpacking->error->number = EPIPE;
    return -1;
}

/* Sets the mode and the time. Failure is ignored, since some file systems keep neither. */
static void finish(const struct unpacking *unpacking, int fd, const struct piece_header *header)
{
    struct timespec times[] = {{.tv_nsec = UTIME_OMIT}, {header->seconds, header->nanoseconds}};
    mode_t mask = unpacking->on_host ? umask(0) : 0;

    if (unpacking->on_host)
        umask(mask);
    fchmod(fd, header->mode & ~mask);
    futimens(fd, times);
}

static int fill_file(struct unpacking *unpacking, int fd, const char *title)
{
    const struct piece_header header = piece.header;

    while (next(unpacking) == 0) {
        if (piece.header.type == PIECE_CLOSE) {
            finish(unpacking, fd, &header);
            return 0;
        }
        if (piece.header.type != PIECE_DATA)
            return piece_refuse(unpacking->error);
        if (write_all(fd, piece.data, piece.header.length) < 0)
            return fail_write(unpacking, title);
    }
    return -1;
}

static int check_replaceable(struct unpacking *unpacking, int folder, const char *name,
                             const char *title)
{
    struct stat status;

    if (fstatat(folder, name, &status, AT_SYMLINK_NOFOLLOW) < 0 || S_ISREG(status.st_mode) ||
        S_ISLNK(status.st_mode))
        return 0;
    return fail(unpacking->error, "cannot replace '%s', which is %s", title,
                S_ISDIR(status.st_mode) ? "a folder" : "not a regular file");
}

/* Replaces by rename, so as not to write through a symbolic or hard link. Only inside a sandbox may
 * it fall back to writing in place. */
static int make_file(struct unpacking *unpacking, int folder, const char *name, const char *title)
{
    AUTO(draft_discard) struct draft draft = DRAFT_NONE;

    if (check_replaceable(unpacking, folder, name, title) < 0)
        return -1;
    if (draft_open(&draft, folder, name, !unpacking->on_host) < 0)
        return fail_write(unpacking, title);
    if (fill_file(unpacking, draft.file.fd, title) < 0)
        return -1;
    return draft_commit(&draft) < 0 ? fail_write(unpacking, title) : 0;
}

static int make_link(struct unpacking *unpacking, int folder, const char *name, const char *title)
{
    bool is_hard = piece.header.type == PIECE_HARD_LINK;

    if (is_hard && unpacking->on_host)
        return piece_refuse(unpacking->error);
    if (check_replaceable(unpacking, folder, name, title) < 0)
        return -1;
    unlinkat(folder, name, 0);
    int made = is_hard ? linkat(unpacking->top, piece.target, folder, name, 0)
                       : symlinkat(piece.target, folder, name);

    if (made == 0 && unpacking->on_host)
        made = host_path_brand(folder, name);
    return made < 0 ? fail_write(unpacking, title) : 0;
}

static int fill_folder(struct unpacking *unpacking, int fd, const char *title, unsigned depth)
{
    if (depth == 0)
        unpacking->top = fd;
    while (next(unpacking) == 0) {
        if (piece.header.type == PIECE_CLOSE)
            return 0;
        AUTO_FREE char *name = xstrdup(piece.data), *path = xasprintf("%s/%s", title, name);

        if (unpack_entry(unpacking, fd, name, path, depth + 1) < 0)
            return -1;
    }
    return -1;
}

/* A folder that exists already is merged into, and keeps its mode. */
static int make_folder(struct unpacking *unpacking, int folder, const char *name, const char *title,
                       unsigned depth)
{
    const struct piece_header header = piece.header;
    const int flags = O_RDONLY | O_DIRECTORY | O_CLOEXEC | (unpacking->on_host ? O_NOFOLLOW : 0);
    bool is_new = mkdirat(folder, name, S_IRWXU) == 0;

    if (!is_new && errno != EEXIST)
        return fail_write(unpacking, title);
    AUTO_CLOSE int fd = openat(folder, name, flags);

    if (fd < 0)
        return fail_write(unpacking, title);
    int result = fill_folder(unpacking, fd, title, depth);

    if (is_new)
        finish(unpacking, fd, &header);
    return result;
}

static int unpack_entry(struct unpacking *unpacking, int folder, const char *name,
                        const char *title, unsigned depth)
{
    if (depth > COPY_DEEPEST)
        return fail(unpacking->error, "the tree is more than %d folders deep", COPY_DEEPEST);
    switch (piece.header.type) {
    case PIECE_FOLDER:
        return make_folder(unpacking, folder, name, title, depth);
    case PIECE_FILE:
        return make_file(unpacking, folder, name, title);
    case PIECE_LINK:
    case PIECE_HARD_LINK:
        return make_link(unpacking, folder, name, title);
    default:
        return piece_refuse(unpacking->error);
    }
}

static int open_place(const struct unpacking *unpacking, const char *path)
{
    if (unpacking->on_host)
        return open_resolved(AT_FDCWD, path, O_PATH | O_DIRECTORY, RESOLVE_NO_SYMLINKS);
    return open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
}

static int unpack_as(struct unpacking *unpacking, const char *destination)
{
    AUTO_FREE char *path = xstrdup(destination);
    size_t length = strlen(path);
    bool wants_folder = length && path[length - 1] == '/';

    while (length > 1 && path[length - 1] == '/')
        path[--length] = '\0';
    const char *slash = strrchr(path, '/');
    AUTO_FREE char *above = slash ? xstrndup(path, (size_t)(slash + 1 - path)) : xstrdup(".");

    if (wants_folder && piece.header.type != PIECE_FOLDER)
        return fail(unpacking->error, "there is no folder '%s'", destination);
    AUTO_CLOSE int folder = open_place(unpacking, above);

    if (folder < 0)
        return fail_write(unpacking, path);
    return unpack_entry(unpacking, folder, slash ? slash + 1 : path, path, 0);
}

int copy_unpack(FILE *in, const char *destination, const char *name, bool on_host,
                struct error *error)
{
    struct unpacking unpacking = {in, on_host, -1, error};
    AUTO_CLOSE int folder = open_place(&unpacking, destination);
    AUTO_FREE char *title =
        streq(name, ".") ? xstrdup(destination) : xasprintf("%s/%s", destination, name);

    if (next(&unpacking) < 0 || (folder >= 0 ? unpack_entry(&unpacking, folder, name, title, 0)
                                             : unpack_as(&unpacking, destination)) < 0)
        return -1;
    if (piece_read(in, &piece, error) < 0)
        return -1;
    return piece.header.type == PIECE_END ? 0 : piece_refuse(error);
}
