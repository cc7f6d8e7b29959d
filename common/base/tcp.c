#include "base/tcp.h"

#include <arpa/inet.h>
#include <errno.h>
#include <net/if.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/file.h"

struct in6_addr loopback_four(void)
{
    return (struct in6_addr){.s6_addr32 = {0, 0, htonl(0xffff), htonl(INADDR_LOOPBACK)}};
}

socklen_t ip_to_address(const struct in6_addr *ip, uint16_t port, union address *address)
{
    if (IN6_IS_ADDR_V4MAPPED(ip)) {
        address->in = (struct sockaddr_in){AF_INET, htons(port), .sin_addr = {ip->s6_addr32[3]}};
        return sizeof(address->in);
    }
    address->in6 = (struct sockaddr_in6){AF_INET6, htons(port), .sin6_addr = *ip};
    return sizeof(address->in6);
}

/* TCP_NODELAY, since the sender has already batched the data that is relayed. */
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

int name_server_open(void)
{
    enum { DNS_PORT = 53, QUEUED = 4 << 20 };
    const union address address = {
        .in = {AF_INET, htons(DNS_PORT), .sin_addr = {inet_addr(OWN_NAME_SERVER)}}};
    struct ifreq alias = {.ifr_name = "lo:names", .ifr_addr = address.any};
    AUTO_CLOSE int fd = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0);

    /* SO_REUSEADDR leaves the port's other addresses to a name server of the program's. */
    if (fd < 0 || setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)) < 0 ||
        bind(fd, &address.any, sizeof(address.in)) < 0)
        return -1;
    setsockopt(fd, SOL_SOCKET, SO_RCVBUF, &(int){QUEUED}, sizeof(int));
    ioctl(fd, SIOCSIFADDR, &alias);
    return take_fd(&fd);
}

int connect_unwatched(int socket, const union address *address, socklen_t length)
{
    return (int)syscall(SYS_connect, socket, address, length, (long)UNWATCHED_CONNECT);
}

static int dial(const struct in6_addr *ip, uint16_t port)
{
    enum { TIMEOUT_MS = 100 };
    union address address;
    socklen_t length = ip_to_address(ip, port, &address);
    AUTO_CLOSE int fd = open_socket(&address);
    int number = 0;

    if (fd < 0 || (connect_unwatched(fd, &address, length) < 0 && errno != EINPROGRESS))
        return -1;
    /* A refusal comes at once. A timeout means that the listener's queue is full. */
    if (poll(&(struct pollfd){fd, POLLOUT, 0}, 1, TIMEOUT_MS) > 0)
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
