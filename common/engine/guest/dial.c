/* This runs in the jail, with no more rights than a program of the process tier has. */
#include "engine/guest/dial.h"

#include <errno.h>
#include <fcntl.h>
#include <netinet/tcp.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/statvfs.h>

#include "base/file.h"
#include "engine/guest/guest.h"
#include "net/address.h"
#include "net/divert.h"
#include "net/ports.h"

/* A local peer accepts at once unless its backlog is full. This blocks init, so time it out. */
static int connect_briefly(const union address *address, size_t length)
{
    const struct timeval time_limit = {.tv_sec = 1};
    AUTO_CLOSE int fd = socket(address->any.sa_family, SOCK_STREAM | SOCK_CLOEXEC, 0);

    if (fd < 0 || setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &time_limit, sizeof(time_limit)) < 0)
        return -1;
    /* What is relayed has been batched already. */
    setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    if (connect(fd, &address->any, (socklen_t)length) == 0)
        return take_fd(&fd);
    errno = errno == EINPROGRESS ? ETIMEDOUT : errno;
    return -1;
}

/* A socket is granted with a writable folder, or by name. */
static bool is_granted(int socket)
{
    struct statvfs system;
    struct statx status;

    if (fstatvfs(socket, &system) < 0 || statx(socket, "", AT_EMPTY_PATH, 0, &status) < 0)
        return false;
    errno = EACCES;
    return !(system.f_flag & ST_RDONLY) || (status.stx_attributes & STATX_ATTR_MOUNT_ROOT);
}

/* By descriptor, since the path in the jail may be too long for an address. */
static int dial_path(const char *name, size_t length)
{
    AUTO_FREE char *path = xasprintf(JAIL_EXPORT "/%.*s", (int)length, name);
    AUTO_CLOSE int file = open(path, O_PATH | O_NOFOLLOW | O_CLOEXEC);
    union address address = {.local.sun_family = AF_UNIX};

    snprintf(address.local.sun_path, sizeof(address.local.sun_path), "/proc/self/fd/%d", file);
    return file < 0 || !is_granted(file) ? -1 : connect_briefly(&address, sizeof(address.local));
}

static int dial_proxy(const struct frame *header)
{
    const struct in6_addr loopback = loopback_four();
    union address address;
    AUTO_CLOSE int fd = connect_briefly(&address, ip_to_address(&loopback, PROXY_PORT, &address));

    return fd < 0 || send(fd, header->data, header->length, MSG_DONTWAIT | MSG_NOSIGNAL) < 0
               ? -1
               : take_fd(&fd);
}

int dial_loopback(const struct frame *request)
{
    union address address = {0};
    size_t length = request->length < sizeof(address) ? request->length : sizeof(address);

    memcpy(&address, request->data, length);
    if (address.any.sa_family == DIVERTED_MARK)
        return dial_proxy(request);
    errno = EAFNOSUPPORT;
    return address_is_loopback(&address, length) ? connect_briefly(&address, length) : -1;
}

int dial(const struct frame *request)
{
    sa_family_t family;

    memcpy(&family, request->data, sizeof(family));
    return family == AF_UNIX
               ? dial_path(request->data + sizeof(family), request->length - sizeof(family))
               : dial_loopback(request);
}
