#include "base/socket.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>

#include "base/file.h"

union control {
    struct cmsghdr header;
    char space[CMSG_SPACE(MOST_PASSED_FDS * sizeof(int))];
};

int socket_send(int socket, const void *data, size_t length, const int *fds, size_t count)
{
    struct iovec part = {(void *)data, length};
    struct msghdr message = {.msg_iov = &part, .msg_iovlen = 1};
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

ssize_t socket_receive(int socket, void *data, size_t room, int *fds, size_t count)
{
    union control control;
    struct iovec part = {data, room};
    struct msghdr message = {.msg_iov = &part, .msg_iovlen = 1};
    ssize_t length;

    message.msg_control = &control;
    message.msg_controllen = CMSG_LEN(count * sizeof(int));
    /* If the peer closed with data unread, ECONNRESET comes once, before its last messages. */
    do
        length = recvmsg(socket, &message, MSG_CMSG_CLOEXEC);
    while (length < 0 && errno == ECONNRESET);

    for (size_t i = 0; i < count; i++)
        fds[i] = -1;
    if (length > 0 && count && CMSG_FIRSTHDR(&message) && control.header.cmsg_type == SCM_RIGHTS)
        memcpy(fds, control.space + CMSG_LEN(0), control.header.cmsg_len - CMSG_LEN(0));
    return length;
}

int socket_pair(int *one, int *other)
{
    int ends[2];

    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0)
        return -1;
    *one = ends[0];
    *other = ends[1];
    return 0;
}

int socket_connect_at(int folder, const char *path, int type)
{
    AUTO_CLOSE int file = openat(folder, path, O_PATH | O_CLOEXEC);
    AUTO_CLOSE int fd = file < 0 ? -1 : socket(AF_UNIX, type | SOCK_CLOEXEC, 0);
    struct sockaddr_un address = {.sun_family = AF_UNIX};

    snprintf(address.sun_path, sizeof(address.sun_path), "/proc/self/fd/%d", file);
    if (fd < 0 || connect(fd, (struct sockaddr *)&address, sizeof(address)) < 0)
        return -1;
    return take_fd(&fd);
}

int socket_listen_at(int folder, const char *name, int type)
{
    AUTO_CLOSE int fd = socket(AF_UNIX, type | SOCK_CLOEXEC, 0);
    struct sockaddr_un address = {.sun_family = AF_UNIX};

    snprintf(address.sun_path, sizeof(address.sun_path), "/proc/self/fd/%d/%s", folder, name);
    /* The file gets the socket's mode, less the umask. */
    if (fd < 0 || fchmod(fd, S_IRUSR | S_IWUSR) < 0 ||
        bind(fd, (struct sockaddr *)&address, sizeof(address)) < 0 ||
        fchmodat(folder, name, S_IRUSR | S_IWUSR, 0) < 0 || listen(fd, SOMAXCONN) < 0)
        return -1;
    return take_fd(&fd);
}
