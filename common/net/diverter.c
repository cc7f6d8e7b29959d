#include "net/diverter.h"

#include <errno.h>
#include <fcntl.h>
#include <netinet/tcp.h>
#include <stdatomic.h>
#include <sys/epoll.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

#include "base/file.h"
#include "base/proc.h"
#include "net/divert.h"
#include "net/ports.h"

enum { MOST_PLACES = 1024 };

/* In milliseconds. A caller that waits takes no signal, and one that did not mean to wait may have
 * other work. The shorter time is enough for a refusal from the host or its neighbours. */
enum { BLOCKING_PATIENCE = 2000, NON_BLOCKING_PATIENCE = 2 };

/* A call that waits: first for its socket to connect, and then for the gateway's answer. */
struct pending {
    uint64_t id, cookie;
    int socket, flags;
    sa_family_t family;
    struct diverted header;
    bool has_asked;
};

static struct diverted_place places[MOST_PLACES];
static atomic_size_t place_count;

static struct {
    int listener, events;
    const char *proc;
    bool has_nat;
    struct pending *calls;
    size_t count;
} diverter;

const struct diverted_place *diverter_place(size_t index)
{
    return index < place_count ? &places[index] : NULL;
}

static bool is_added(const struct in6_addr *ip, uint16_t port)
{
    for (size_t i = 0; i < place_count; i++)
        if (places[i].port == port && IN6_ARE_ADDR_EQUAL(&places[i].ip, ip))
            return true;
    return false;
}

bool diverter_add(const struct in6_addr *ip, uint16_t port)
{
    if (is_added(ip, port))
        return true;
    if (place_count == MOST_PLACES)
        return false;
    places[place_count] = (struct diverted_place){*ip, port};
    place_count++;
    return true;
}

int diverter_start(int listener, const char *proc, bool has_nat)
{
    diverter.listener = listener;
    diverter.proc = proc;
    diverter.has_nat = has_nat;
    return diverter.events = epoll_create1(EPOLL_CLOEXEC);
}

socklen_t connect_address(const struct seccomp_notif *call, struct given_address *given)
{
    const socklen_t told = (socklen_t)call->data.args[2];
    const socklen_t length = told < sizeof(given->address) ? told : sizeof(given->address);
    /* NOLINTNEXTLINE(performance-no-int-to-ptr): an address in the caller */
    const struct iovec here = {given, length}, there = {(void *)call->data.args[1], length};

    *given = (struct given_address){0};
    return told <= sizeof(struct sockaddr_storage) &&
                   process_vm_readv((pid_t)call->pid, &here, 1, &there, 1, 0) == length
               ? length
               : 0;
}

/* 0 if the kernel does not know the option. */
static uint64_t option_of(int socket, int name)
{
    union {
        uint64_t wide;
        int narrow;
    } value = {0};
    socklen_t length = sizeof(value);

    getsockopt(socket, SOL_SOCKET, name, &value, &length);
    return length == sizeof(value.narrow) ? (uint64_t)value.narrow : value.wide;
}

/* Before Linux 6.9 only a process has a pidfd, and not each of its threads. */
static int open_process(pid_t task, const char *proc)
{
    enum { FOR_THREAD = O_EXCL };
    const int thread = (int)syscall(SYS_pidfd_open, task, FOR_THREAD);
    AUTO_FREE char *path = thread < 0 ? xasprintf("%s/%d/status", proc, task) : NULL;
    AUTO_FREE char *status = path ? read_file(AT_FDCWD, path, 1 << 20, NULL) : NULL;

    return status ? (int)syscall(SYS_pidfd_open, (pid_t)keyed_number(status, "Tgid"), 0) : thread;
}

/* The program may have made other networks, each with a loopback of its own. */
static bool is_in_our_network(int socket_fd)
{
    static uint64_t ours;
    AUTO_CLOSE int sample = ours ? -1 : socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);

    ours = ours ?: option_of(sample, SO_NETNS_COOKIE);
    return option_of(socket_fd, SO_NETNS_COOKIE) == ours;
}

int connect_socket(const struct seccomp_notif *call, const char *proc, sa_family_t family)
{
    AUTO_CLOSE int process = open_process((pid_t)call->pid, proc);
    AUTO_CLOSE int socket =
        process < 0 ? -1 : (int)syscall(SYS_pidfd_getfd, process, (int)call->data.args[0], 0);

    return socket >= 0 && option_of(socket, SO_TYPE) == SOCK_STREAM &&
                   option_of(socket, SO_DOMAIN) == family && is_in_our_network(socket)
               ? take_fd(&socket)
               : -1;
}

bool listens_on(const union address *address, socklen_t length)
{
    AUTO_CLOSE int probe = socket(address->any.sa_family, SOCK_STREAM | SOCK_CLOEXEC, 0);

    return setsockopt(probe, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)) < 0 ||
           bind(probe, &address->any, length) < 0;
}

static bool is_diverted(const struct in6_addr *ip, uint16_t port)
{
    union address address;

    if (ip_is_loopback(ip))
        return is_added(ip, port) && !listens_on(&address, ip_to_address(ip, port, &address));
    if (diverter.has_nat)
        return made_up_number(ip) < MADE_UP_COUNT || is_added(ip, port);
    return ip_is_unicast(ip);
}

static int connect_to_proxy(const struct pending *call)
{
    const struct in6_addr loopback = loopback_four();
    union address address = {.in6 = {AF_INET6, htons(PROXY_PORT), .sin6_addr = loopback}};

    if (call->family == AF_INET)
        ip_to_address(&loopback, PROXY_PORT, &address);
    else
        setsockopt(call->socket, IPPROTO_IPV6, IPV6_V6ONLY, &(int){0}, sizeof(int));
    return connect_unwatched(call->socket, &address, sizeof(address));
}

/* Answers the call, and forgets it. After a failure the socket can be used again, as usual. */
static void finish(struct pending *call, int number)
{
    struct seccomp_notif_resp response = {.id = call->id, .error = -number};

    epoll_ctl(diverter.events, EPOLL_CTL_DEL, call->socket, NULL);
    if (number) {
        connect_unwatched(call->socket, &(union address){.any.sa_family = AF_UNSPEC},
                          sizeof(struct sockaddr));
        option_of(call->socket, SO_ERROR);
    }
    fcntl(call->socket, F_SETFL, call->flags);
    close(call->socket);
    *call = diverter.calls[--diverter.count];
    ioctl(diverter.listener, SECCOMP_IOCTL_NOTIF_SEND, &response);
}

static void advance(struct pending *call)
{
    struct epoll_event event = {EPOLLIN, {.fd = call->socket}};
    uint8_t answer;

    if (call->has_asked) {
        const ssize_t got = recv(call->socket, &answer, sizeof(answer), MSG_DONTWAIT);

        if (got >= 0 || errno != EAGAIN)
            finish(call, got > 0 ? answer : ECONNREFUSED);
        return;
    }
    /* A second connect() moves a non-blocking socket to the connected state. */
    if (connect_to_proxy(call) < 0 && errno != EISCONN) {
        if (errno != EINPROGRESS && errno != EALREADY)
            finish(call, errno);
        return;
    }
    call->has_asked = true;
    if (send(call->socket, &call->header, sizeof(call->header), MSG_DONTWAIT | MSG_NOSIGNAL) < 0 ||
        epoll_ctl(diverter.events, EPOLL_CTL_MOD, call->socket, &event) < 0)
        finish(call, errno);
}

void diverter_step(void)
{
    struct epoll_event events[32];
    const int ready = epoll_wait(diverter.events, events, COUNT(events), 0);

    for (int i = 0; i < ready; i++)
        for (size_t j = 0; j < diverter.count; j++)
            if (diverter.calls[j].socket == events[i].data.fd) {
                advance(&diverter.calls[j]);
                break;
            }
}

/* Before Linux 5.19 a signal makes a call that waits start again. */
static bool resume(const struct pending *again)
{
    for (size_t i = 0; i < diverter.count; i++)
        if (diverter.calls[i].cookie == again->cookie) {
            diverter.calls[i].id = again->id;
            return true;
        }
    return false;
}

static bool is_unconnected_tcp(int socket)
{
    struct tcp_info info = {0};

    getsockopt(socket, IPPROTO_TCP, TCP_INFO, &info, &(socklen_t){sizeof(info)});
    return info.tcpi_state == TCP_CLOSE;
}

bool diverter_take_call(const struct seccomp_notif *call)
{
    struct pending pending = {.id = call->id, .header.mark = DIVERTED_MARK};
    struct diverted *header = &pending.header;
    struct given_address given;

    if (!ip_of(&given.address, connect_address(call, &given), &header->ip, &header->port) ||
        !header->port || !is_diverted(&header->ip, header->port))
        return false;
    pending.family = given.address.any.sa_family;
    AUTO_CLOSE int socket = connect_socket(call, diverter.proc, pending.family);
    struct epoll_event event = {EPOLLOUT, {.fd = socket}};

    /* The caller's number may have passed to another process meanwhile. */
    if (socket < 0 || ioctl(diverter.listener, SECCOMP_IOCTL_NOTIF_ID_VALID, &call->id) < 0)
        return false;
    pending.cookie = option_of(socket, SO_COOKIE);
    if (resume(&pending))
        return true;
    pending.flags = fcntl(socket, F_GETFL);
    /* From any interface but the first, which is the loopback, there is no way to the proxy. */
    if (!is_unconnected_tcp(socket) || option_of(socket, SO_BINDTOIFINDEX) > 1 ||
        epoll_ctl(diverter.events, EPOLL_CTL_ADD, socket, &event) < 0)
        return false;
    header->patience = pending.flags & O_NONBLOCK ? NON_BLOCKING_PATIENCE : BLOCKING_PATIENCE;
    pending.socket = take_fd(&socket);
    fcntl(pending.socket, F_SETFL, pending.flags | O_NONBLOCK);
    diverter.calls = xrealloc(diverter.calls, diverter.count + 1, sizeof(pending));
    diverter.calls[diverter.count++] = pending;
    advance(&diverter.calls[diverter.count - 1]);
    return true;
}
