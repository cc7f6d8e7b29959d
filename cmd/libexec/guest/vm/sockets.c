/* A socket file does not work through a shared folder, and the guest has its own loopback. So
 * seccomp reports each connect() to init. If nothing in the guest listens at the address, and the
 * host might, the host is asked to connect, and the caller's socket is joined to a channel. What
 * the caller may reach is decided by the host's jail. */
#include <errno.h>
#include <fcntl.h>
#include <linux/seccomp.h>
#include <netinet/in.h>
#include <sys/pidfd.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/un.h>
#include <unistd.h>

#include "base/file.h"
#include "base/proc.h"
#include "net/ports.h"
#include "vm.h"

/* The calls that wait for the host, by channel. */
static struct pending_connect {
    uint64_t id;
    int socket;
    sa_family_t family;
} calls[CHANNEL_COUNT];

int sockets_watch_calls(struct guest *guest, struct error *error)
{
    const unsigned flags =
        SECCOMP_FILTER_FLAG_NEW_LISTENER | SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV;

    guest->notifier = (int)syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, flags, &guest_filter);
    return guest->notifier < 0 ? fail_errno(error, "cannot load the guest's filter") : 0;
}

static void answer(const struct guest *guest, uint64_t id, int number, unsigned flags)
{
    struct seccomp_notif_resp response = {.id = id, .error = -number, .flags = flags};

    ioctl(guest->notifier, SECCOMP_IOCTL_NOTIF_SEND, &response);
}

static bool listens_on_port(const union address *address, socklen_t length)
{
    AUTO_CLOSE int probe = socket(address->any.sa_family, SOCK_STREAM | SOCK_CLOEXEC, 0);

    return setsockopt(probe, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)) < 0 ||
           bind(probe, &address->any, length) < 0;
}

/* The path of the host's socket that the caller names, or NULL. */
static char *shared_socket(pid_t caller, const char *name)
{
    AUTO_FREE char *path = xasprintf("proc/%d/%s/%s", caller, *name == '/' ? "root" : "cwd", name);
    AUTO_CLOSE int file = open(path, O_PATH | O_CLOEXEC);
    struct stat status, export;

    if (file < 0 || fstat(file, &status) < 0 || !S_ISSOCK(status.st_mode) ||
        stat(LIVE_TAG, &export) < 0 || status.st_dev != export.st_dev)
        return NULL;
    AUTO_FREE char *link = xasprintf("proc/self/fd/%d", file);
    AUTO_CLOSE int probe = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    union address address = {.local.sun_family = AF_UNIX};

    /* A stream listener in the guest would give EPROTOTYPE, and never see the probe. */
    memcpy(address.local.sun_path, link, strlen(link));
    if (connect_unwatched(probe, &address, sizeof(address.local)) == 0 || errno != ECONNREFUSED)
        return NULL;
    return read_link(AT_FDCWD, link);
}

static int socket_option(int socket, int name, uint64_t *value)
{
    *value = 0;
    return getsockopt(socket, SOL_SOCKET, name, value, &(socklen_t){sizeof(*value)});
}

/* Root may have made other networks, whose loopback is not the host's. */
static bool is_our_stream(int theirs, sa_family_t family)
{
    AUTO_CLOSE int ours = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    uint64_t type, domain, their_network, our_network;

    return socket_option(theirs, SO_TYPE, &type) == 0 && type == SOCK_STREAM &&
           socket_option(theirs, SO_DOMAIN, &domain) == 0 && domain == family &&
           socket_option(theirs, SO_NETNS_COOKIE, &their_network) == 0 &&
           socket_option(ours, SO_NETNS_COOKIE, &our_network) == 0 && their_network == our_network;
}

static int get_callers_socket(const struct seccomp_notif *call, sa_family_t family)
{
    AUTO_FREE char *path = xasprintf("proc/%u/status", call->pid);
    AUTO_FREE char *status = read_file(AT_FDCWD, path, 1 << 20, NULL);
    AUTO_CLOSE int process = pidfd_open((pid_t)keyed_number(status, "Tgid"), 0);
    AUTO_CLOSE int socket = process < 0 ? -1 : pidfd_getfd(process, (int)call->data.args[0], 0);

    return socket >= 0 && is_our_stream(socket, family) ? take_fd(&socket) : -1;
}

static void ask_host(struct guest *guest, struct pending_connect call, const void *request,
                     size_t length)
{
    unsigned channel = ports_free_channel(guest);

    if (!channel) {
        close(call.socket);
        answer(guest, call.id, ENOBUFS, 0);
        return;
    }
    guest->asked[channel] = true;
    calls[channel] = call;
    link_send(&guest->link, FRAME_CONNECT, channel, request, length);
}

/* Returns false if the call is to be left to the guest's kernel. */
static bool divert(struct guest *guest, const struct seccomp_notif *notice)
{
    struct {
        union address address;
        char end; /* the NUL of a path that fills sun_path */
    } given = {0};
    const union address *address = &given.address;
    socklen_t length = (socklen_t)notice->data.args[2];
    /* NOLINTNEXTLINE(performance-no-int-to-ptr): an address in the caller */
    struct iovec here = {&given, length}, there = {(void *)notice->data.args[1], length};
    AUTO_FREE char *path = NULL;

    if (length > sizeof(*address) ||
        process_vm_readv((pid_t)notice->pid, &here, 1, &there, 1, 0) != length)
        return false;
    if (address->any.sa_family == AF_UNIX && *address->local.sun_path)
        path = shared_socket((pid_t)notice->pid, address->local.sun_path);
    if (!path && !(guest->start.host_network && address_is_loopback(address, length) &&
                   !listens_on_port(address, length)))
        return false;
    struct pending_connect call = {notice->id, get_callers_socket(notice, address->any.sa_family),
                                   address->any.sa_family};

    if (call.socket < 0)
        return false;
    AUTO_FREE char *request = path ? xasprintf("%*s%s", (int)sizeof(call.family), "", path) : NULL;

    if (request)
        memcpy(request, &call.family, sizeof(call.family));
    ask_host(guest, call, request ?: (const void *)address,
             request ? sizeof(call.family) + strlen(path) : length);
    return true;
}

void sockets_take_call(struct guest *guest)
{
    struct seccomp_notif notice = {0};

    if (ioctl(guest->notifier, SECCOMP_IOCTL_NOTIF_RECV, &notice) == 0 && !divert(guest, &notice))
        answer(guest, notice.id, 0, SECCOMP_USER_NOTIF_FLAG_CONTINUE);
}

/* Connects the caller's own socket, which it may have set up or be polling, to a new one of ours.
 * Returns our socket, or -1. */
static int pair_with(const struct pending_connect *call)
{
    AUTO_CLOSE int listener = socket(call->family, SOCK_STREAM | SOCK_CLOEXEC, 0);
    union address address = {.any.sa_family = call->family};
    socklen_t length = sizeof(address);

    if (call->family == AF_INET)
        address.in.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
    else if (call->family == AF_INET6)
        address.in6.sin6_addr = in6addr_loopback;
    /* With no more than its family, a Unix socket gets a name from the kernel. */
    if (bind(listener, &address.any, call->family == AF_UNIX ? sizeof(call->family) : length) < 0 ||
        listen(listener, 1) < 0 || getsockname(listener, &address.any, &length) < 0 ||
        (connect_unwatched(call->socket, &address, length) < 0 && errno != EINPROGRESS))
        return -1;
    errno = ETIMEDOUT;
    if (poll(&(struct pollfd){listener, POLLIN, 0}, 1, 1000) != 1)
        return -1;
    /* A second connect() moves a non-blocking socket to the connected state. */
    connect_unwatched(call->socket, &address, length);
    return accept4(listener, NULL, NULL, SOCK_CLOEXEC);
}

void sockets_take_answer(struct guest *guest, unsigned channel, int number)
{
    struct pending_connect *call = &calls[channel];

    if (!number) {
        int ours = pair_with(call);

        number = ours < 0 ? errno : 0;
        ports_join(guest, channel, ours);
    }
    answer(guest, call->id, number, 0);
    close(call->socket);
}
