#include "core/jail/protocol.h"

#include <errno.h>

#include "base/socket.h"

int packet_send(int socket, const struct packet *packet, const int *fds, size_t count)
{
    return socket_send(socket, packet, sizeof(*packet), fds, count);
}

bool packet_receive(int socket, struct packet *packet, int fds[PACKET_FD_COUNT])
{
    ssize_t length = socket_receive(socket, packet, sizeof(*packet), fds, PACKET_FD_COUNT);

    if (length >= 0)
        errno = 0;
    if (length != sizeof(*packet))
        return false;
    if (packet->type == PACKET_STARTED && packet->value) {
        fds[PACKET_FD_TERMINAL] = fds[0];
        fds[PACKET_FD_PROC] = -1;
    }
    packet->error.text[sizeof(packet->error.text) - 1] = '\0';
    return true;
}
