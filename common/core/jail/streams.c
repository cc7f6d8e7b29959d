#include "core/jail/streams.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "base/pty.h"

static struct node node_of(const struct jail_plan *plan, size_t index)
{
    struct stat status = {0};

    fstat(launch_stream_fd(&plan->launch, index), &status);
    return (struct node){.kind = NODE_BIND,
                         .source = plan->streams[index].path,
                         .type = status.st_mode & S_IFMT,
                         .uid = status.st_uid,
                         .gid = status.st_gid};
}

void stdio_prepare(struct jail_plan *plan)
{
    for (size_t i = 0; i < launch_stream_count(&plan->launch); i++)
        if (plan->streams[i].kind == STREAM_REOPEN) {
            struct node node = node_of(plan, i);

            plan->streams[i].fd = source_open_mapped(&node, plan->identity);
        }
}

int stdio_open_sources(struct jail_plan *plan, struct error *error)
{
    for (size_t i = 0; i < launch_stream_count(&plan->launch); i++) {
        struct jail_stream *stream = &plan->streams[i];

        if (stream->kind != STREAM_REOPEN || stream->fd >= 0)
            continue;
        struct node node = node_of(plan, i);

        stream->fd = source_open(&node);
        if (stream->fd < 0 && errno != EACCES)
            return fail_errno(error, "cannot mount '%s' for descriptor %d", stream->path,
                              launch_stream_number(&plan->launch, i));
    }
    return 0;
}

/* An extra stream gets its number only in the program's process: here that may be in use. */
static int put(struct launch *launch, size_t index, int source)
{
    if (index < FIRST_EXTRA)
        return dup2(source, (int)index);
    return launch->extra[index - FIRST_EXTRA].fd = fcntl(source, F_DUPFD_CLOEXEC, FIRST_EXTRA);
}

static int reopen(struct reopened *reopened, struct jail_plan *plan, size_t index)
{
    const int fd = launch_stream_fd(&plan->launch, index);
    AUTO_FREE char *path = xasprintf("/proc/self/fd/%d", plan->streams[index].fd);
    AUTO_FREE char *own_path = xasprintf("/proc/self/fd/%d", fd);
    int flags = fcntl(fd, F_GETFL) & (O_ACCMODE | O_NONBLOCK);
    struct stat original, copy;

    if (fstat(fd, &original) < 0)
        return -1;
    reopened->copy = open(path, (S_ISREG(original.st_mode) ? O_RDONLY : flags) | O_CLOEXEC);
    /* Root may pass a file that the program cannot open, and so cannot harm: keep it as it is. */
    if (reopened->copy < 0)
        return original.st_uid != plan->identity->uid && access(own_path, W_OK) < 0 ? 0 : -1;
    errno = ESTALE;
    if (fstat(reopened->copy, &copy) < 0 || copy.st_dev != original.st_dev ||
        copy.st_ino != original.st_ino)
        return -1;
    reopened->original = fcntl(fd, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
    reopened->offset = lseek(fd, 0, SEEK_CUR);
    if (reopened->original < 0 || lseek(reopened->copy, reopened->offset, SEEK_SET) < 0)
        return -1;
    return put(&plan->launch, index, reopened->copy);
}

static int open_terminal(struct stdio *stdio, const struct jail_terminal *wanted)
{
    stdio->master = open("/dev/pts/ptmx", O_RDWR | O_NOCTTY | O_NONBLOCK | O_CLOEXEC);
    return stdio->terminal = pty_open_peer(stdio->master, &wanted->size, &wanted->modes);
}

static int install(struct stdio *stdio, struct jail_plan *plan, size_t index)
{
    switch (plan->streams[index].kind) {
    case STREAM_REPLACE:
        return put(&plan->launch, index, plan->streams[index].fd);
    case STREAM_TERMINAL:
        return put(&plan->launch, index, stdio->terminal);
    case STREAM_CLOSE:
        /* A placeholder, so that no other descriptor gets this number. */
        return dup3(plan->sources.trees[0], (int)index, O_CLOEXEC);
    case STREAM_REOPEN:
        return reopen(&stdio->reopened[index], plan, index);
    default:
        return 0;
    }
}

int stdio_install(struct stdio *stdio, struct jail_plan *plan, struct error *error)
{
    *stdio = (struct stdio){.master = -1, .terminal = -1};
    if (plan->terminal.wanted && open_terminal(stdio, &plan->terminal) < 0)
        return fail_errno(error, "cannot make the sandbox's terminal");
    for (size_t i = 0; i < launch_stream_count(&plan->launch); i++) {
        stdio->reopened[i] = (struct reopened){.original = -1, .copy = -1};
        if (install(stdio, plan, i) < 0)
            return fail_errno(error, "cannot pass on descriptor %d",
                              launch_stream_number(&plan->launch, i));
    }
    return 0;
}

void stdio_close(const struct launch *launch)
{
    for (size_t i = 0; i < launch_stream_count(launch); i++)
        close(launch_stream_fd(launch, i));
}

void stdio_return_offsets(const struct stdio *stdio, const struct launch *launch)
{
    for (size_t i = 0; i < launch_stream_count(launch); i++) {
        const struct reopened *file = &stdio->reopened[i];
        off_t offset = file->copy < 0 ? -1 : lseek(file->copy, 0, SEEK_CUR);

        /* If the program read nothing, keep the offset, which other readers may have moved. */
        if (offset >= 0 && offset != file->offset)
            lseek(file->original, offset, SEEK_SET);
    }
}
