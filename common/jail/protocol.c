#include "jail/protocol.h"

#include "base/socket.h"

int packet_send(int socket, const struct packet *packet, const int *fds, size_t count)
{
    return socket_send(socket, packet, sizeof(*packet), fds, count);
}

bool packet_receive(int socket, struct packet *packet, int fds[PACKET_FD_COUNT])
{
    if (socket_receive(socket, packet, sizeof(*packet), fds, PACKET_FD_COUNT) != sizeof(*packet))
        return false;
    packet->error.text[sizeof(packet->error.text) - 1] = '\0';
    return true;
}
