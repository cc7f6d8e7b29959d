#include "supervise/output.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/param.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <unistd.h>

#include "base/file.h"
#include "supervise/pipe.h"

/* A whole pipe of the usual size, so that no write of the program's is cut in two. */
enum { BUFFER_SIZE = 64 << 10 };

enum { FILTERED_CHUNK = 16 << 10 };
_Static_assert(ESCAPE_FILTER_ROOM(FILTERED_CHUNK) <= BUFFER_SIZE, "the buffer must hold it");

void output_open(struct output *output, int from, int to, struct budget *budget)
{
    struct stat status = {0};

    fstat(to, &status);
    *output = (struct output){.from = from, .to = to, .type = status.st_mode, .budget = budget};
}

void output_add_filter(struct output *output)
{
    output->filter = xcalloc(1, sizeof(*output->filter));
}

void output_close(struct output *output)
{
    const char *last = output->filter ? escape_filter_finish(output->filter) : "";

    if (*last)
        (void)!write(output->to, last, strlen(last));
    close_fd(&output->from);
    free(take_pointer(&output->filter));
    free(take_pointer(&output->buffer));
    output->start = output->end = 0;
}

void output_watch(const struct output *output, struct pollfd events[2])
{
    bool open = output->from >= 0;

    events[0] = (struct pollfd){output->full ? -1 : output->from, POLLIN, 0};
    /* Always watched: a reader that leaves shows as POLLERR. */
    events[1] = (struct pollfd){open && (output->full || S_ISFIFO(output->type)) ? output->to : -1,
                                output->full ? POLLOUT : 0, 0};
}

/* The caller's descriptor shares its flags with other processes, so O_NONBLOCK is not ours
 * to set. */
static ssize_t write_without_waiting(const struct output *output, const char *data, size_t length)
{
    struct pollfd room = {output->to, POLLOUT, 0};

    if (output->log) {
        journal_write(output->log, output->to, data, length);
        return (ssize_t)length;
    }
    if (S_ISSOCK(output->type))
        return send(output->to, data, length, MSG_DONTWAIT);
    if (S_ISFIFO(output->type)) {
        ssize_t written =
            pwritev2(output->to, &(struct iovec){(void *)data, length}, 1, -1, RWF_NOWAIT);

        if (written >= 0 || errno != EOPNOTSUPP)
            return written;
    }
    if (!S_ISREG(output->type) && poll(&room, 1, 0) == 0) {
        errno = EAGAIN;
        return -1;
    }
    return write(output->to, data, length);
}

/* Closing our end passes the failure on: the program's next write gets SIGPIPE. */
static void record_write_error(struct output *output)
{
    output->full = errno == EAGAIN;
    if (output->full)
        return;
    output->failure = errno == EPIPE || errno == ECONNRESET ? 0 : errno;
    output_close(output);
}

static void flush(struct output *output)
{
    output->full = false;
    while (output->start < output->end) {
        ssize_t written = write_without_waiting(output, output->buffer + output->start,
                                                output->end - output->start);

        if (written < 0) {
            record_write_error(output);
            return;
        }
        output->start += (size_t)written;
    }
}

static bool splice_bulk(struct output *output)
{
    ssize_t moved = splice(output->from, NULL, output->to, NULL, MIN(output->budget->left, INT_MAX),
                           SPLICE_F_NONBLOCK);

    if (moved < 0) {
        record_write_error(output);
        return true;
    }
    output->budget->left -= (size_t)moved;
    pipe_count(&output->moved, (size_t)moved, output->from, output->to);
    return true;
}

static void keep_tail(struct output *output, const char *data, size_t length)
{
    const size_t added = MIN(length, OUTPUT_TAIL);
    const size_t kept = MIN(output->tail_length, OUTPUT_TAIL - added);

    output->tail = output->tail ?: xrealloc(NULL, OUTPUT_TAIL, 1);
    memmove(output->tail, output->tail + output->tail_length - kept, kept);
    memcpy(output->tail + kept, data + length - added, added);
    output->tail_length = kept + added;
}

/* Returns false if there was nothing to move. Into a pipe, a little is copied, which keeps
 * a small write whole and packs the pipe as the program would have; a lot is spliced. */
static bool move(struct output *output)
{
    bool to_pipe = S_ISFIFO(output->type);
    int waiting = 0;

    if (to_pipe && ioctl(output->from, FIONREAD, &waiting) == 0 && waiting > PIPE_BUF &&
        output->budget->left)
        return splice_bulk(output);
    if (!output->buffer)
        output->buffer = xrealloc(NULL, BUFFER_SIZE, 1);
    size_t room = to_pipe ? (size_t)MAX(MIN(waiting, PIPE_BUF), 1) : BUFFER_SIZE;
    char unfiltered[FILTERED_CHUNK];
    ssize_t got = output->filter ? read(output->from, unfiltered, sizeof(unfiltered))
                                 : read(output->from, output->buffer, room);

    if (got <= 0) {
        /* A pty's master reports end-of-file as EIO. */
        if (got < 0 && errno != EAGAIN && errno != EIO)
            output->failure = errno;
        if (got == 0 || errno != EAGAIN)
            output_close(output);
        return false;
    }
    output->start = 0;
    output->end = MIN((size_t)got, output->budget->left);
    output->budget->left -= output->end;
    output->moved += output->end;
    if (output->end < (size_t)got)
        output->budget->exceeded = true;
    if (output->filter)
        output->end = escape_filter_apply(output->filter, unfiltered, output->end, output->buffer);
    keep_tail(output, output->buffer, output->end);
    flush(output);
    return true;
}

void output_step(struct output *output, const struct pollfd events[2])
{
    if (S_ISFIFO(output->type) && (events[1].revents & POLLERR))
        output_close(output);
    else if (events[1].revents)
        flush(output);
    if (output->from >= 0 && !output->full && (events[0].revents || events[1].revents))
        move(output);
}

void output_drain(struct output *output, int *unfinished)
{
    /* What an exec session has left in the background may never stop writing. */
    if (!output->last)
        output->last = pipe_horizon(output->from, output->moved);
    if (output->from >= 0)
        flush(output);
    while (output->from >= 0 && !output->full) {
        if (output->moved < output->last && !output->budget->exceeded && move(output))
            continue;
        if (unfinished)
            *unfinished = take_fd(&output->from);
        output_close(output);
    }
}
