#include "core/jail/protocol.h"

#include <errno.h>

#include "base/socket.h"

int init_event_send(int socket, const struct init_event *event, const int *fds, size_t count)
{
    return socket_send(socket, event, sizeof(*event), fds, count);
}

bool init_event_receive(int socket, struct init_event *event, int fds[INIT_FD_COUNT])
{
    ssize_t length = socket_receive(socket, event, sizeof(*event), fds, INIT_FD_COUNT);

    if (length >= 0)
        errno = 0;
    if (length != sizeof(*event))
        return false;
    if (event->type == INIT_STARTED && event->value) {
        fds[INIT_FD_TERMINAL] = fds[0];
        fds[INIT_FD_PROC] = -1;
    }
    event->error.text[sizeof(event->error.text) - 1] = '\0';
    return true;
}
