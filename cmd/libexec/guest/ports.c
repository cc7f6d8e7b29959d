/* Connections between the guest's loopback and the host: the proxy's, and published ports. */
#include <fcntl.h>
#include <sys/epoll.h>
#include <unistd.h>

#include "base/file.h"
#include "guest.h"
#include "net/divert.h"
#include "net/ports.h"

/* The name server's socket, and a stream that carries its messages to the gateway and back. */
static int names = -1, name_stream = -1;

/* So few queries never fill that stream. Any others wait in the socket. */
enum { MOST_UNANSWERED = 32 };
static int unanswered;

unsigned ports_free_channel(const struct guest *guest)
{
    for (unsigned i = FIRST_GUEST_CHANNEL; i < CHANNEL_COUNT; i += 2)
        if (!guest->asked[i] && channel_is_free(&guest->channels, i))
            return i;
    return 0;
}

void ports_join(struct guest *guest, unsigned channel, int connection)
{
    int ends[2];

    /* The host has already opened the channel. To close it, join it to a socket with no peer. */
    if (connection < 0 && socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) == 0) {
        connection = ends[0];
        close(ends[1]);
    }
    channel_join(&guest->channels, channel, connection);
}

int ports_watch(const struct guest *guest, int socket)
{
    struct epoll_event event = {EPOLLIN, {.fd = socket}};

    return socket < 0 || fcntl(socket, F_SETFL, O_NONBLOCK) < 0
               ? -1
               : epoll_ctl(guest->ports, EPOLL_CTL_ADD, socket, &event);
}

int ports_open(struct guest *guest, struct error *error)
{
    if (!guest->start.has_proxy)
        return 0;
    guest->ports = epoll_create1(EPOLL_CLOEXEC);
    if (ports_watch(guest, port_listen_on_loopback(PROXY_PORT)) < 0 ||
        kernel.start_diverting(guest) < 0 ||
        (!guest->start.has_nat && ports_watch(guest, names = name_server_open()) < 0))
        return fail_errno(error, "cannot lead the guest's connections to the gateway");
    return 0;
}

/* `header` is NULL for a client that speaks to the proxy itself. */
static void lead_to_proxy(struct guest *guest, int client, const struct diverted *header)
{
    const struct sockaddr_in proxy = {AF_INET, htons(PROXY_PORT),
                                      .sin_addr = {htonl(INADDR_LOOPBACK)}};
    const unsigned channel = ports_free_channel(guest);

    guest->asked[channel] = true;
    guest->clients[channel] = client;
    link_send(&guest->link, FRAME_CONNECT, channel, header ?: (const void *)&proxy,
              header ? sizeof(*header) : sizeof(proxy));
}

static bool accept_client(struct guest *guest, int listener)
{
    const int client = accept4(listener, NULL, NULL, SOCK_CLOEXEC);
    struct diverted header = {.mark = DIVERTED_MARK};

    if (client >= 0)
        lead_to_proxy(guest, client,
                      kernel.find_destination &&
                              kernel.find_destination(client, &header.ip, &header.port)
                          ? &header
                          : NULL);
    return client >= 0;
}

static void watch_queries(const struct guest *guest)
{
    struct epoll_event event = {unanswered < MOST_UNANSWERED ? EPOLLIN : 0, {.fd = names}};

    epoll_ctl(guest->ports, EPOLL_CTL_MOD, names, &event);
}

static void pass_queries(struct guest *guest)
{
    struct name_message query;
    int ends[2];

    if (name_stream < 0 && socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) == 0) {
        ports_watch(guest, name_stream = ends[0]);
        lead_to_proxy(guest, ends[1], &(struct diverted){.mark = DIVERTED_MARK});
    }
    while (unanswered < MOST_UNANSWERED && name_message_receive(names, &query) == 0)
        unanswered += write(name_stream, &query, sizeof(query)) > 0;
    watch_queries(guest);
}

static void pass_answers(const struct guest *guest)
{
    static struct name_message answer;
    static size_t length;
    ssize_t got;

    while ((got = read(name_stream, (char *)&answer + length, sizeof(answer) - length)) > 0) {
        length = (length + (size_t)got) % sizeof(answer);
        if (length)
            continue;
        name_message_send(names, &answer);
        unanswered--;
    }
    if (got == 0) {
        epoll_ctl(guest->ports, EPOLL_CTL_DEL, name_stream, NULL);
        close_fd(&name_stream);
        length = 0;
        unanswered = 0;
    }
    watch_queries(guest);
}

void ports_step(struct guest *guest)
{
    struct epoll_event events[16];
    const int ready = epoll_wait(guest->ports, events, COUNT(events), 0);

    for (int i = 0; i < ready && ports_free_channel(guest); i++) {
        if (events[i].data.fd == names)
            pass_queries(guest);
        else if (events[i].data.fd == name_stream)
            pass_answers(guest);
        else
            while (ports_free_channel(guest) && accept_client(guest, events[i].data.fd))
                continue;
    }
}

void ports_take_answer(struct guest *guest, unsigned channel, int number)
{
    int client = guest->clients[channel];

    guest->asked[channel] = false;
    guest->clients[channel] = 0;
    if (!client)
        kernel.take_answer(guest, channel, number);
    else if (number)
        close(client);
    else
        ports_join(guest, channel, client);
}
