#include "jail/protocol.h"

#include <errno.h>
#include <string.h>
#include <sys/socket.h>

union control {
    struct cmsghdr header;
    char space[CMSG_SPACE(PACKET_FD_COUNT * sizeof(int))];
};

int packet_send(int socket, const struct packet *packet, const int *fds, size_t count)
{
    struct iovec data = {(void *)packet, sizeof(*packet)};
    struct msghdr message = {.msg_iov = &data, .msg_iovlen = 1};
    union control control = {.space = {0}};

    if (count) {
        control.header.cmsg_len = CMSG_LEN(count * sizeof(int));
        control.header.cmsg_level = SOL_SOCKET;
        control.header.cmsg_type = SCM_RIGHTS;
        memcpy(control.space + CMSG_LEN(0), fds, count * sizeof(int));
        message.msg_control = &control;
        message.msg_controllen = CMSG_SPACE(count * sizeof(int));
    }
    return sendmsg(socket, &message, MSG_NOSIGNAL) < 0 ? -1 : 0;
}

bool packet_receive(int socket, struct packet *packet, int fds[PACKET_FD_COUNT])
{
    union control control;
    struct iovec data = {packet, sizeof(*packet)};
    struct msghdr message = {.msg_iov = &data, .msg_iovlen = 1};
    ssize_t length;

    message.msg_control = &control;
    message.msg_controllen = sizeof(control);
    /* If init left orders unread, the kernel says so once, before its last packets. */
    do
        length = recvmsg(socket, &message, MSG_CMSG_CLOEXEC);
    while (length < 0 && errno == ECONNRESET);

    memset(fds, -1, PACKET_FD_COUNT * sizeof(int));
    if (length != sizeof(*packet))
        return false;
    if (CMSG_FIRSTHDR(&message) && control.header.cmsg_type == SCM_RIGHTS)
        memcpy(fds, control.space + CMSG_LEN(0), control.header.cmsg_len - CMSG_LEN(0));
    packet->error.text[sizeof(packet->error.text) - 1] = '\0';
    return true;
}
