#include <pthread.h>
#include <semaphore.h>

#include "exchange.h"
#include "net/divert.h"

/* The answer to a client's connect(). It is sent when the dialling ends, or else when it is due. */
struct verdict {
    struct stream *client;
    usec_t due;
    sem_t is_known;
    atomic_flag is_sent;
};

static bool send_verdict(struct verdict *verdict, int number)
{
    const bool is_first = !atomic_flag_test_and_set(&verdict->is_sent);

    if (is_first)
        stream_send(verdict->client, &(uint8_t){(uint8_t)number}, 1);
    return is_first;
}

static void *send_when_due(void *argument)
{
    struct verdict *verdict = argument;
    const struct timespec due = to_timespec(verdict->due);

    if (sem_clockwait(&verdict->is_known, CLOCK_MONOTONIC, &due) < 0)
        send_verdict(verdict, 0);
    return NULL;
}

/* Returns whether the tunnel is open. If not, the client has been told, or is to get a reset. */
static bool open_tunnel(struct tunnel *tunnel, unsigned patience)
{
    struct verdict verdict = {&tunnel->connection->inside,
                              .due = deadline_in(patience * MILLISECOND)};
    struct refusal refusal = {0};
    pthread_t timer;

    sem_init(&verdict.is_known, 0, 0);
    bool is_open = check_target(&tunnel->target, &refusal) == 0;
    const bool has_timer =
        is_open && patience && pthread_create(&timer, NULL, send_when_due, &verdict) == 0;

    is_open = is_open && tunnel_open(tunnel, &refusal) == 0;
    const bool is_told = patience && send_verdict(&verdict, is_open ? 0 : refusal.number);

    sem_post(&verdict.is_known);
    if (has_timer)
        pthread_join(timer, NULL);
    if (!is_open && !is_told)
        stream_abort(verdict.client);
    return is_open;
}

/* /etc/hosts inside has turned localhost into an address. A rule for that name alone is denied as
 * it would be through the proxy, with the rule that is missing. */
static void restore_localhost(struct endpoint *target)
{
    const struct endpoint named = {"localhost", .port = target->port};

    if (endpoint_is_localhost(target) && !is_allowed(target) && is_allowed(&named))
        *target = named;
}

void diverted_serve(struct connection *connection)
{
    struct stream *client = &connection->inside;
    struct diverted header;

    if (stream_await(client, sizeof(header), deadline_in(CLIENT_TIMEOUT)) < 0)
        return;
    memcpy(&header, client->data + client->start, sizeof(header));
    client->start += sizeof(header);
    if (!header.port) {
        names_serve_guest(client);
        return;
    }
    struct tunnel tunnel = {connection, .target = endpoint_of_ip(&header.ip, header.port)};

    names_restore(&tunnel.target);
    restore_localhost(&tunnel.target);
    if (open_tunnel(&tunnel, header.patience))
        tunnel_relay(&tunnel);
}
