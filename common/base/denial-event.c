#include "base/denial-event.h"

#include <errno.h>
#include <string.h>
#include <sys/socket.h>

void denial_event_send(int socket, enum denial_event_kind kind, const char *text)
{
    struct denial_event event;
    size_t length = strlen(text);

    if (length >= sizeof(event.text))
        return;
    event.kind = (unsigned char)kind;
    memcpy(event.text, text, length + 1);
    send(socket, &event, sizeof(event.kind) + length, MSG_NOSIGNAL);
}

int denial_event_receive(int socket, struct denial_event *event)
{
    ssize_t length = recv(socket, event, sizeof(*event) - 1, MSG_DONTWAIT);

    if (length <= 0)
        return length < 0 && errno == EAGAIN ? 0 : -1;
    event->text[(size_t)length - sizeof(event->kind)] = '\0';
    return 1;
}
