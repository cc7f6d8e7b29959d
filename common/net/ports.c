#include "net/ports.h"

#include <errno.h>
#include <fcntl.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <strings.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/file.h"

static struct in6_addr loopback_four(void)
{
    return (struct in6_addr){.s6_addr32 = {0, 0, htonl(0xffff), htonl(INADDR_LOOPBACK)}};
}

int listening_place_parse(const char *text, struct endpoint *place, struct error *error)
{
    const struct in6_addr loopback = loopback_four();

    *place = endpoint_of_ip(&loopback, 0);
    if (!strchr(text, ':'))
        return port_parse(text, &place->port, error);
    if (endpoint_parse(text, place, error) < 0)
        return -1;
    if (streq(place->host, "localhost"))
        *place = endpoint_of_ip(&loopback, place->port);
    if (!place->is_ip || !place->port)
        return fail(error, "'%s': ADDR must be an address, such as 0.0.0.0 or [::1]", text);
    return 0;
}

int published_parse(const char *text, struct published *published, struct error *error)
{
    AUTO_FREE char *outside = xstrdup(text);
    char *colon = strrchr(outside, ':'), *slash = strrchr(outside, '/');

    if (slash && strcasecmp(slash, "/tcp") != 0)
        return fail(error, "'%s': only TCP ports can be published", text);
    if (!colon)
        return fail(error, "'%s' is not [ADDR:]HOSTPORT:PORT; write both ports, as in 8080:80",
                    text);
    if (slash)
        *slash = '\0';
    *colon = '\0';
    if (port_parse(colon + 1, &published->inside, error) < 0)
        return -1;
    return listening_place_parse(outside, &published->outside, error);
}

char *published_format(const struct published *published)
{
    AUTO_FREE char *outside = endpoint_format(&published->outside);

    return xasprintf("%s:%u", outside, published->inside);
}

/* What is relayed has been gathered already, and must not wait again. */
static int open_socket(const union address *address)
{
    int fd = socket(address->any.sa_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);

    if (fd >= 0)
        setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    return fd;
}

int port_listen(const struct in6_addr *ip, uint16_t port)
{
    union address address;
    socklen_t length = ip_to_address(ip, port, &address);
    AUTO_CLOSE int fd = open_socket(&address);

    if (fd < 0 || setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)) < 0 ||
        (address.any.sa_family == AF_INET6 &&
         setsockopt(fd, IPPROTO_IPV6, IPV6_V6ONLY, &(int){1}, sizeof(int)) < 0) ||
        bind(fd, &address.any, length) < 0 || listen(fd, SOMAXCONN) < 0)
        return -1;
    return take_fd(&fd);
}

int port_listen_on_loopback(uint16_t port)
{
    const struct in6_addr loopback = loopback_four();

    return port_listen(&loopback, port);
}

int connect_unwatched(int socket, const union address *address, socklen_t length)
{
    return (int)syscall(SYS_connect, socket, address, length, (long)UNWATCHED_CONNECT);
}

static int dial(const struct in6_addr *ip, uint16_t port)
{
    enum { PATIENCE_MS = 100 };
    union address address;
    socklen_t length = ip_to_address(ip, port, &address);
    AUTO_CLOSE int fd = open_socket(&address);
    int number = 0;

    if (fd < 0 || (connect_unwatched(fd, &address, length) < 0 && errno != EINPROGRESS))
        return -1;
    /* A refusal comes at once. Silence means that the listener's queue is full. */
    if (poll(&(struct pollfd){fd, POLLOUT, 0}, 1, PATIENCE_MS) > 0)
        getsockopt(fd, SOL_SOCKET, SO_ERROR, &number, &(socklen_t){sizeof(number)});
    errno = number;
    return number ? -1 : take_fd(&fd);
}

int port_dial_loopback(uint16_t port)
{
    const struct in6_addr loopback = loopback_four();
    int fd = dial(&loopback, port);

    return fd >= 0 ? fd : dial(&in6addr_loopback, port);
}

bool port_has_listener(uint16_t port)
{
    enum { LONGEST_TABLE = 16 << 20 };
    AUTO_FREE char *four = read_file(AT_FDCWD, "/proc/net/tcp", LONGEST_TABLE, NULL);
    AUTO_FREE char *six = read_file(AT_FDCWD, "/proc/net/tcp6", LONGEST_TABLE, NULL);
    /* Only a listener has the unspecified address for its peer. */
    AUTO_FREE char *row = xasprintf(":%04X 00000000", port);
    AUTO_FREE char *long_row = xasprintf("%s%024d", row, 0);

    return (four && strstr(four, row)) || (six && strstr(six, long_row));
}
