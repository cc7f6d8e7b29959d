#include "cmd/diff/content.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/file.h"
#include "base/socket.h"
#include "state/owner.h"

struct content {
    int fd;
    struct extents extents;
    off_t packed; /* as for extents_copy(); only the spool is packed */
};

const char *temporary_folder(void)
{
    const char *folder = getenv("TMPDIR");

    return folder && *folder ? folder : "/var/tmp";
}

int spool_open(struct error *error)
{
    AUTO_FREE char *path = xasprintf("%s/sbx-diff.XXXXXX", temporary_folder());
    AUTO_CLOSE int fd = mkostemp(path, O_CLOEXEC);

    if (fd < 0 || unlink(path) < 0)
        return fail_errno(error, "cannot make a file in '%s'", temporary_folder());
    return take_fd(&fd);
}

struct opening {
    int upper, socket;
    const char *path;
};

static int open_and_send(void *context, struct error *error)
{
    const struct opening *opening = context;
    int fd = open_regular(opening->upper, opening->path);

    if (fd < 0 || socket_send(opening->socket, "", 1, &fd, 1) < 0)
        return fail_errno(error, "cannot open it");
    return 0;
}

static int open_in_layer(const struct review *review, const struct change *change)
{
    const struct stored *stored = review->stored;
    struct opening opening = {
        review->uppers[change->layer],
        .path = path_in_layer(&review->set, change, stored->sources.items[change->layer])};
    int fd = open_regular(opening.upper, opening.path);
    AUTO_CLOSE int ours = -1;
    AUTO_CLOSE int theirs = -1;
    struct error error;

    if (fd >= 0 || errno != EACCES || socket_pair(&ours, &theirs) < 0)
        return fd;
    opening.socket = theirs;
    if (run_as_owner(stored->has_subordinate_ids, open_and_send, &opening, &error) < 0)
        errno = error.number ?: EIO;
    else
        socket_receive(ours, &(char){0}, 1, &fd, 1);
    return fd;
}

static int check_unchanged(int fd, const struct file_info *listed, struct stat *status)
{
    if (fstat(fd, status) < 0)
        return -1;
    errno = ESTALE;
    return (uint64_t)status->st_size == listed->size &&
                   compare_times(status->st_mtim, listed->modified) == 0
               ? 0
               : -1;
}

static int content_open(const struct review *review, const struct change *change,
                        struct content *content)
{
    struct stat status;

    if (!review->stored) {
        if (change->origin != NO_CHANGE)
            change = &review->set.items[change->origin];
        *content = (struct content){review->spool, change->extents, change->offset};
        return 0;
    }
    *content = (struct content){open_in_layer(review, change), .packed = -1};
    if (content->fd < 0 && (errno == ENOENT || errno == ENOTDIR || errno == EINVAL))
        errno = ESTALE;
    if (content->fd < 0 || check_unchanged(content->fd, &change->after, &status) < 0)
        return -1;
    return extents_find(&content->extents, content->fd, &status);
}

static void content_close(struct content *content)
{
    if (content->packed >= 0)
        return;
    close_fd(&content->fd);
    extents_free(&content->extents);
}

int content_copy(const struct review *review, const struct change *change, int to)
{
    AUTO(content_close) struct content content = {0};
    struct stat status;

    if (content_open(review, change, &content) < 0 ||
        extents_copy(&content.extents, change->after.size, content.fd, content.packed, to) < 0)
        return -1;
    return review->is_running ? check_unchanged(content.fd, &change->after, &status) : 0;
}

char *content_load(const struct review *review, const struct change *change)
{
    AUTO(content_close) struct content content = {0};
    AUTO_FREE char *data = xcalloc(change->after.size + 1, 1);

    if (content_open(review, change, &content) < 0)
        return NULL;
    for (size_t i = 0, done = 0; i < content.extents.count; i++) {
        const struct extent *extent = &content.extents.items[i];
        off_t at = content.packed < 0 ? (off_t)extent->offset : content.packed + (off_t)done;

        errno = ESTALE;
        if (pread(content.fd, data + extent->offset, extent->length, at) != (ssize_t)extent->length)
            return NULL;
        done += extent->length;
    }
    return take_pointer(&data);
}

int content_hash(const struct review *review, struct change *change)
{
    AUTO(content_close) struct content content = {0};
    struct file_info *info = &change->after;

    if (info->hashed)
        return 0;
    if (content_open(review, change, &content) < 0)
        return -1;
    info->sparse = extents_have_holes(&content.extents, info->size);
    info->hashed = digest_file(content.fd, &content.extents, info->sparse, &info->digest) == 0;
    return info->hashed ? 0 : -1;
}

int content_failed(const struct change *change, struct error *error)
{
    if (errno != ESTALE)
        return fail_errno(error, "cannot read the sandbox's '%s'", change->path);
    fail(error, "the sandbox's '%s' is no longer as it was listed", change->path);
    return error_remedy(error, "if the sandbox still runs, try again, or pause it with sbx-kill");
}
