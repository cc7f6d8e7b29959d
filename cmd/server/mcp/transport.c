#include <errno.h>
#include <limits.h>
#include <pthread.h>
#include <signal.h>
#include <sys/param.h>
#include <unistd.h>

#include "base/file.h"
#include "cmd/server/bytes.h"
#include "cmd/server/mcp/mcp.h"

#define BYTE_ORDER_MARK "\xef\xbb\xbf"

static int signals = -1;

/* In parts that fit a pipe, since a client that does not read must not keep us from ending. */
static int write_line(const char *line)
{
    struct pollfd events[] = {{STDOUT_FILENO, POLLOUT, 0}, {signals, POLLIN, 0}};

    for (size_t left = strlen(line), part; left; line += part, left -= part) {
        part = MIN(left, PIPE_BUF);
        if (TEMP_FAILURE_RETRY(poll(events, COUNT(events), -1)) < 0 || events[1].revents ||
            write_all(STDOUT_FILENO, line, part) < 0)
            return -1;
    }
    return 0;
}

void mcp_send(struct json_writer *json)
{
    static pthread_mutex_t turn = PTHREAD_MUTEX_INITIALIZER;
    AUTO_FREE char *line = json_finish(json);

    pthread_mutex_lock(&turn);
    /* Nobody listens, and the main thread has to learn of it. */
    if (write_line(line) < 0)
        kill(getpid(), SIGHUP);
    pthread_mutex_unlock(&turn);
}

static void end_line(const struct broker *broker, struct excerpt *line)
{
    const char *text = after_prefix(line->data ?: "", BYTE_ORDER_MARK) ?: line->data;
    size_t length = line->length - (size_t)(text - line->data);

    if (text && strspn(text, " \t\r") < length)
        mcp_take(broker, text, length, line->total <= LARGEST_REQUEST);
    excerpt_free(line);
    line->length = line->total = 0;
}

static void take_input(const struct broker *broker, struct excerpt *line, const char *data,
                       size_t length)
{
    for (const char *end = data + length; data < end;) {
        const char *stop = memchr(data, '\n', (size_t)(end - data)) ?: end;

        if (line->total <= LARGEST_REQUEST)
            excerpt_add(line, data, (size_t)(stop - data));
        if (stop < end)
            end_line(broker, line);
        data = stop + 1;
    }
}

int mcp_serve(const struct broker *broker, struct error *error)
{
    static char data[1 << 16];
    AUTO(excerpt_free) struct excerpt line = {.cap = LARGEST_REQUEST};

    signals = broker_watch_signals(error);
    struct pollfd events[] = {{STDIN_FILENO, POLLIN, 0}, {signals, POLLIN, 0}};
    ssize_t got = 1;

    if (signals < 0)
        return -1;
    while (got) {
        if (TEMP_FAILURE_RETRY(poll(events, COUNT(events), -1)) < 0)
            return fail_errno(error, "cannot wait for the client");
        if (events[1].revents)
            return 0;
        got = read(STDIN_FILENO, data, sizeof(data));
        if (got < 0 && errno != EAGAIN)
            return fail_errno(error, "cannot read standard input");
        take_input(broker, &line, data, got < 0 ? 0 : (size_t)got);
    }
    end_line(broker, &line);
    mcp_await_calls(signals);
    return 0;
}
