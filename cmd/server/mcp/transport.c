#include <errno.h>
#include <unistd.h>

#include "cmd/server/bytes.h"
#include "cmd/server/mcp/mcp.h"

#define BYTE_ORDER_MARK "\xef\xbb\xbf"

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

    const int signals = broker_watch_signals(error);

    mcp_send_until(signals);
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
