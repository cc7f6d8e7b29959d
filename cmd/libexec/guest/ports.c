/* Connections between the guest's loopback and the host: the proxy's, and published ports. */
#include <unistd.h>

#include "guest.h"
#include "net/ports.h"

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

int ports_open(struct guest *guest, struct error *error)
{
    if (guest->start.has_proxy && (guest->proxy = port_listen_on_loopback(PROXY_PORT)) < 0)
        return fail_errno(error, "cannot listen for the proxy in the guest");
    return 0;
}

void ports_accept(struct guest *guest)
{
    const struct sockaddr_in proxy = {AF_INET, htons(PROXY_PORT),
                                      .sin_addr = {htonl(INADDR_LOOPBACK)}};
    unsigned channel = ports_free_channel(guest);
    int client = channel ? accept4(guest->proxy, NULL, NULL, SOCK_CLOEXEC) : -1;

    if (client < 0)
        return;
    guest->asked[channel] = true;
    guest->clients[channel] = client;
    link_send(&guest->link, FRAME_CONNECT, channel, &proxy, sizeof(proxy));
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
