#include "stream.h"

#include <errno.h>
#include <fcntl.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <pthread.h>
#include <sched.h>
#include <stdarg.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/param.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/file.h"
#include "net/address.h"

/* Large pipes count against a quota of the user's, so only a few flows get one. */
enum { MOST_PIPES = 8, PIPE_SIZE = 1 << 20, STACK_SIZE = 256 << 10 };

static atomic_int pipes;

static struct {
    pthread_mutex_t lock;
    pthread_cond_t done;
    unsigned count;
} deliveries = {PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER, 0};

static void add_to_counter(struct stream *stream, ssize_t got)
{
    if (got > 0 && stream->counter)
        *stream->counter += (uint64_t)got;
}

ssize_t stream_read_socket(struct stream *stream, char *data, size_t room, usec_t deadline)
{
    const struct timespec left = time_until(deadline);

    errno = ETIMEDOUT;
    if (deadline != NEVER &&
        (now() >= deadline || ppoll(&(struct pollfd){stream->fd, POLLIN, 0}, 1, &left, NULL) <= 0))
        return -1;
    const ssize_t got = read(stream->fd, data, room);

    add_to_counter(stream, got);
    return got;
}

int stream_fill(struct stream *stream, usec_t deadline)
{
    memmove(stream->data, stream->data + stream->start, stream->end - stream->start);
    stream->end -= stream->start;
    stream->start = 0;
    errno = EMSGSIZE;
    if (stream->end == STREAM_BUFFER)
        return -1;
    const ssize_t got = (stream->layer ? stream->layer->receive : stream_read_socket)(
        stream, stream->data + stream->end, STREAM_BUFFER - stream->end, deadline);

    if (got == 0)
        errno = EPIPE;
    stream->end += got > 0 ? (size_t)got : 0;
    return got > 0 ? 0 : -1;
}

int stream_await(struct stream *stream, size_t count, usec_t deadline)
{
    while (stream->end - stream->start < count)
        if (stream_fill(stream, deadline) < 0)
            return -1;
    return 0;
}

int stream_send(struct stream *to, const void *data, size_t length)
{
    return to->layer && length ? to->layer->send(to, data, length)
                               : write_all(to->fd, data, length);
}

int stream_print(struct stream *to, const char *format, ...)
{
    va_list arguments;
    char *made;

    va_start(arguments, format);
    const int length = vasprintf(&made, format, arguments);

    va_end(arguments);
    AUTO_FREE char *text = length < 0 ? NULL : made;

    return text ? stream_send(to, text, (size_t)length) : -1;
}

static int splice_all(struct stream *from, const int pipe[2], int to, uint64_t count)
{
    while (count) {
        ssize_t held = splice(from->fd, NULL, pipe[1], NULL, MIN(count, PIPE_SIZE), 0);

        if (held <= 0)
            return held == 0 && count == UNTIL_END ? 0 : -1;
        add_to_counter(from, held);
        count -= count == UNTIL_END ? 0 : (uint64_t)held;
        for (ssize_t put; held; held -= put)
            if ((put = splice(pipe[0], NULL, to, NULL, (size_t)held, 0)) <= 0)
                return -1;
    }
    return 0;
}

static bool is_local(int socket)
{
    union address peer;
    socklen_t length = sizeof(peer);

    return getpeername(socket, &peer.any, &length) == 0 && address_is_loopback(&peer, length);
}

/* The loopback needs no pacing, and long queues only push the data out of the CPU's cache. With
 * SCHED_BATCH the thread wakes later, and moves more each time. */
static void tune_for_bulk(int from, int to)
{
    enum { QUEUED = 512 << 10 };

    sched_setscheduler(0, SCHED_BATCH, &(struct sched_param){0});
    if (is_local(from))
        setsockopt(from, SOL_SOCKET, SO_RCVBUF, &(int){QUEUED}, sizeof(int));
    if (!is_local(to))
        return;
    setsockopt(to, IPPROTO_TCP, TCP_CONGESTION, "reno", strlen("reno"));
    setsockopt(to, IPPROTO_TCP, TCP_NOTSENT_LOWAT, &(int){QUEUED}, sizeof(int));
}

/* Moves the rest without copying it. Returns 1, having done nothing, if there is no pipe. */
static int try_splice(struct stream *from, int to, uint64_t count)
{
    int ends[2], result = 1;

    if (pipes++ < MOST_PIPES && pipe2(ends, O_CLOEXEC) == 0) {
        fcntl(ends[0], F_SETPIPE_SZ, PIPE_SIZE);
        tune_for_bulk(from->fd, to);
        result = splice_all(from, ends, to, count);
        close(ends[0]);
        close(ends[1]);
    }
    pipes--;
    return result;
}

int stream_copy(struct stream *from, struct stream *to, uint64_t count)
{
    const bool can_splice = to && !to->layer && !from->layer;

    while (count) {
        if (from->start == from->end && stream_fill(from, NEVER) < 0)
            return errno == EPIPE && count == UNTIL_END ? 0 : -1;
        size_t length = MIN(from->end - from->start, count);

        if (to && stream_send(to, from->data + from->start, length) < 0)
            return -1;
        from->start += length;
        count -= count == UNTIL_END ? 0 : length;
        int spliced = length == STREAM_BUFFER && can_splice ? try_splice(from, to->fd, count) : 1;

        if (spliced <= 0)
            return spliced;
    }
    return 0;
}

static void end_sending(struct stream *stream)
{
    if (stream->layer)
        stream->layer->end(stream);
    shutdown(stream->fd, SHUT_WR);
}

void stream_linger(struct stream *stream)
{
    const usec_t deadline = deadline_in(2 * SECOND);

    end_sending(stream);
    do
        stream->start = stream->end;
    while (stream_fill(stream, deadline) == 0);
}

void stream_abort(struct stream *stream)
{
    setsockopt(stream->fd, SOL_SOCKET, SO_LINGER, &(struct linger){1, 0}, sizeof(struct linger));
}

int flow_unchanged(struct stream *from, struct stream *to, void *context)
{
    (void)context;
    return stream_copy(from, to, UNTIL_END);
}

void delivery_begin(void)
{
    pthread_mutex_lock(&deliveries.lock);
    deliveries.count++;
    pthread_mutex_unlock(&deliveries.lock);
}

void delivery_end(void)
{
    pthread_mutex_lock(&deliveries.lock);
    if (--deliveries.count == 0)
        pthread_cond_signal(&deliveries.done);
    pthread_mutex_unlock(&deliveries.lock);
}

void deliveries_await(usec_t deadline)
{
    const struct timespec end = to_timespec(deadline);

    pthread_mutex_lock(&deliveries.lock);
    while (deliveries.count &&
           pthread_cond_clockwait(&deliveries.done, &deliveries.lock, CLOCK_MONOTONIC, &end) == 0)
        continue;
    pthread_mutex_unlock(&deliveries.lock);
}

static int start(pthread_t *thread, void *(*work)(void *), void *argument)
{
    pthread_attr_t attributes;

    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, STACK_SIZE);
    return pthread_create(thread, &attributes, work, argument) == 0 ? 0 : -1;
}

int thread_start(void *(*work)(void *), void *argument)
{
    pthread_t thread;

    return start(&thread, work, argument) < 0 ? -1 : pthread_detach(thread);
}

struct direction {
    flow *flow;
    struct stream *from, *to;
    void *context;
};

static bool is_tcp(int socket)
{
    int protocol = 0;

    getsockopt(socket, SOL_SOCKET, SO_PROTOCOL, &protocol, &(socklen_t){sizeof(protocol)});
    return protocol == IPPROTO_TCP;
}

static void *run(void *argument)
{
    const struct direction *direction = argument;
    int result = direction->flow(direction->from, direction->to, direction->context);

    bool is_reset = result < 0 && errno == ECONNRESET && is_tcp(direction->to->fd);

    /* Pass a reset on as a reset: an orderly close would make truncated data look complete. */
    if (is_reset)
        stream_abort(direction->to);
    /* What has come already can still be read after this. */
    if (result < 0)
        shutdown(direction->to->fd, is_reset ? SHUT_RD : SHUT_RDWR);
    else if (result != FLOW_LEAVE_OPEN)
        end_sending(direction->to);
    return NULL;
}

/* A closed client looks like one that has only shut down sending, so time out on silence. */
static void await_inward(pthread_t thread, int outside)
{
    enum { SILENCE_SECONDS = 60 };
    struct tcp_info info = {0};

    for (;;) {
        const struct timespec end = to_timespec(deadline_in(SILENCE_SECONDS * SECOND));
        int waiting = 0;

        if (pthread_clockjoin_np(thread, NULL, CLOCK_MONOTONIC, &end) == 0)
            return;
        getsockopt(outside, IPPROTO_TCP, TCP_INFO, &info, &(socklen_t){sizeof(info)});
        ioctl(outside, FIONREAD, &waiting);
        if (!waiting && info.tcpi_last_data_recv >= (SILENCE_SECONDS - 1) * 1000)
            shutdown(outside, SHUT_RDWR);
    }
}

void connection_relay(struct connection *connection, flow *outward, flow *inward)
{
    struct stream *inside = &connection->inside, *outside = &connection->outside;
    struct direction out = {outward, inside, outside, connection->context};
    struct direction in = {inward, outside, inside, connection->context};
    pthread_t thread;

    bool started = start(&thread, run, &in) == 0;

    if (started)
        run(&out);
    delivery_end();
    if (started)
        await_inward(thread, outside->fd);
}
