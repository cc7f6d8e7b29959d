#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/param.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/file.h"
#include "base/socket.h"
#include "base/units.h"
#include "frontend.h"

enum { LONGEST_QUEUE = 256 };

#define STOPPING "the server is stopping"

/* One request and its reply, in progress on a worker's channel. */
struct exchange {
    struct client *client; /* NULL while the worker is idle */
    usec_t deadline;
    char *message;
    size_t message_size, sent; /* the body follows the message */
    struct reply_header header;
    char *reply;
    size_t received; /* of the header and then the reply */
};

static struct worker {
    bool present;
    int channel;
    struct exchange exchange;
} workers[MOST_WORKERS];

static TAILQ_HEAD(, client) queue = TAILQ_HEAD_INITIALIZER(queue);
static size_t queue_length;
static bool is_stopping;

/* The query is left out, since it may hold secrets. */
void dispatch_tell(const struct client *client, unsigned status, const char *reason)
{
    enum { LONGEST_PATH = 200 };
    const struct request *request = &client->request;
    size_t length = strcspn(request->target, "?");
    char line[LONGEST_LINE];

    snprintf(line, sizeof(line), "%u for %.20s %.*s: %s", status, request->method,
             (int)MIN(length, LONGEST_PATH), request->target, reason);
    send(FRONTEND_FD_LINK, line, strlen(line), MSG_DONTWAIT);
}

static usec_t deadline_of_request(void)
{
    return bounds.timeout ? deadline_in(bounds.timeout) : NEVER;
}

static void resume_client(struct client *client)
{
    client_drop_body(client);
    client_enter(client, STAGE_ANSWER);
    MHD_resume_connection(client->connection);
}

static void fail_client(struct client *client, unsigned status, const char *reason)
{
    dispatch_tell(client, status, reason);
    client->request.status = status;
    resume_client(client);
}

static void fail_late(struct client *client, unsigned status, const char *what)
{
    AUTO_FREE char *limit = format_duration(bounds.timeout);
    AUTO_FREE char *reason = xasprintf("%s (--timeout %s)", what, limit);

    fail_client(client, status, reason);
}

static void end_exchange(struct worker *worker)
{
    free(worker->exchange.message);
    free(worker->exchange.reply);
    worker->exchange = (struct exchange){0};
}

static void remove_worker(struct worker *worker)
{
    end_exchange(worker);
    close(worker->channel);
    worker->present = false;
}

/* A worker's own alarm, which kills it, is set after our deadline and so never comes before. */
static void on_worker_lost(struct worker *worker)
{
    struct client *client = worker->exchange.client;

    if (client && now() >= worker->exchange.deadline)
        fail_late(client, MHD_HTTP_GATEWAY_TIMEOUT, "out of time");
    else if (client)
        fail_client(client, MHD_HTTP_INTERNAL_SERVER_ERROR, "its worker ended unexpectedly");
    remove_worker(worker);
}

static void deliver_output(struct client *client, char *output, size_t size)
{
    struct request *request = &client->request;
    struct error error;

    if (response_from_output(request, output, size, &error) < 0) {
        error_context(&error, "the output is no CGI response");
        fail_client(client, MHD_HTTP_INTERNAL_SERVER_ERROR, error.text);
        return;
    }
    resume_client(client);
    if (client_hold(client, size))
        return;
    MHD_destroy_response(take_pointer(&request->response));
    request->status = MHD_HTTP_SERVICE_UNAVAILABLE;
    dispatch_tell(client, request->status, "there is no room for the answer");
}

static void deliver(struct worker *worker)
{
    struct exchange *exchange = &worker->exchange;

    if (exchange->header.kind == REPLY_FAILURE)
        fail_client(exchange->client, MHD_HTTP_INTERNAL_SERVER_ERROR, exchange->reply);
    else
        deliver_output(exchange->client, take_pointer(&exchange->reply), exchange->header.size);
    (exchange->header.kind == REPLY_OUTPUT ? end_exchange : remove_worker)(worker);
}

static bool is_sending(const struct exchange *exchange)
{
    return exchange->client &&
           exchange->sent < exchange->message_size + exchange->client->request.body_size;
}

/* These two go as far as they can without waiting, and return false if the worker is lost. */
static bool send_some(int channel, struct exchange *exchange)
{
    const struct request *request = &exchange->client->request;

    while (is_sending(exchange)) {
        size_t size = exchange->message_size, at = exchange->sent;
        ssize_t sent = at < size ? write(channel, exchange->message + at, size - at)
                                 : write(channel, request->body + (at - size),
                                         request->body_size - (at - size));

        if (sent < 0)
            return errno == EAGAIN;
        exchange->sent += (size_t)sent;
    }
    return true;
}

static bool make_room(struct exchange *exchange)
{
    const struct reply_header *header = &exchange->header;

    if (header->kind > REPLY_FAILURE ||
        header->size > (header->kind == REPLY_FAILURE ? LONGEST_REASON : bounds.max_output))
        return false;
    exchange->reply = xcalloc(header->size + 1, 1);
    return true;
}

static bool has_reply(const struct exchange *exchange)
{
    return exchange->reply &&
           exchange->received == sizeof(exchange->header) + exchange->header.size;
}

static bool receive_some(int channel, struct exchange *exchange)
{
    while (!has_reply(exchange)) {
        size_t size = sizeof(exchange->header), at = exchange->received;
        ssize_t got = at < size ? read(channel, (char *)&exchange->header + at, size - at)
                                : read(channel, exchange->reply + (at - size),
                                       exchange->header.size - (at - size));

        if (got <= 0)
            return got < 0 && errno == EAGAIN;
        exchange->received += (size_t)got;
        if (exchange->received == size && !make_room(exchange))
            return false;
    }
    return true;
}

/* The only event on an idle worker's channel is that the worker has ended. */
static void advance(struct worker *worker)
{
    struct exchange *exchange = &worker->exchange;

    if (!exchange->client ||
        !(is_sending(exchange) ? send_some : receive_some)(worker->channel, exchange))
        on_worker_lost(worker);
    else if (has_reply(exchange))
        deliver(worker);
}

static struct client *dequeue(void)
{
    struct client *client = TAILQ_FIRST(&queue);

    TAILQ_REMOVE(&queue, client, queue);
    queue_length--;
    return client;
}

/* Prefers the first workers, so that they stay in the CPU's caches. If a send fails, the next poll
 * detects the lost worker. */
static void assign(void)
{
    for (size_t i = 0; queue_length && i < bounds.workers; i++) {
        struct exchange *exchange = &workers[i].exchange;

        if (!workers[i].present || exchange->client)
            continue;
        *exchange = (struct exchange){dequeue(), .deadline = deadline_of_request()};
        exchange->message = cgi_message(exchange->client, &exchange->message_size);
        send_some(workers[i].channel, exchange);
    }
}

const char *dispatch_submit(struct client *client)
{
    if (is_stopping)
        return STOPPING;
    if (queue_length >= MIN(LONGEST_QUEUE, clients_capacity() / 2))
        return "too many requests are waiting";
    MHD_suspend_connection(client->connection);
    client_enter(client, STAGE_MODULE);
    client->queued_until = deadline_of_request();
    TAILQ_INSERT_TAIL(&queue, client, queue);
    queue_length++;
    assign();
    return NULL;
}

bool dispatch_is_stopping(void)
{
    return is_stopping;
}

static struct worker *find_free_slot(void)
{
    for (size_t i = 0; i < bounds.workers; i++)
        if (!workers[i].present)
            return &workers[i];
    return NULL;
}

static void receive_worker(struct worker *worker)
{
    int channel;

    socket_receive(FRONTEND_FD_LINK, &(char){0}, 1, &channel, 1);
    if (channel >= 0 && fcntl(channel, F_SETFL, O_NONBLOCK) == 0)
        *worker = (struct worker){.present = true, .channel = channel};
    else
        close_fd(&channel);
}

usec_t dispatch_watch(struct pollfd *events)
{
    usec_t deadline = queue_length ? TAILQ_FIRST(&queue)->queued_until : NEVER;

    events[0] = (struct pollfd){is_stopping ? -1 : FRONTEND_FD_LINK,
                                find_free_slot() ? POLLIN | POLLRDHUP : POLLRDHUP, 0};
    for (size_t i = 0; i < bounds.workers; i++) {
        const struct worker *worker = &workers[i];

        events[1 + i] = (struct pollfd){worker->present ? worker->channel : -1,
                                        is_sending(&worker->exchange) ? POLLOUT : POLLIN, 0};
        if (worker->exchange.client)
            deadline = MIN(deadline, worker->exchange.deadline);
    }
    return deadline;
}

void dispatch_step(const struct pollfd *events)
{
    const usec_t moment = now();

    for (size_t i = 0; i < bounds.workers; i++) {
        if (events[1 + i].revents)
            advance(&workers[i]);
        if (workers[i].exchange.client && moment >= workers[i].exchange.deadline)
            on_worker_lost(&workers[i]);
    }
    if (events[0].revents & ~POLLIN)
        is_stopping = true;
    else if (events[0].revents)
        receive_worker(find_free_slot());
    while (queue_length && is_stopping)
        fail_client(dequeue(), MHD_HTTP_SERVICE_UNAVAILABLE, STOPPING);
    assign();
    while (queue_length && moment >= TAILQ_FIRST(&queue)->queued_until)
        fail_late(dequeue(), MHD_HTTP_SERVICE_UNAVAILABLE, "no worker was free in time");
}
