/* A socket file does not work through a shared folder, and the guest has its own loopback. So
 * seccomp reports each connect() to init. If nothing in the guest listens at the address, and the
 * host might, the host is asked to connect, and the caller's socket is joined to a channel. What
 * the caller may reach is decided by the host's jail. */
#include <errno.h>
#include <fcntl.h>
#include <linux/seccomp.h>
#include <netinet/in.h>
#include <sys/syscall.h>
#include <sys/un.h>
#include <unistd.h>

#include "base/file.h"
#include "net/diverter.h"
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

int sockets_start_diverting(struct guest *guest)
{
    return guest->diverted = diverter_start(guest->notifier, "proc", guest->start.has_nat);
}

static void answer(const struct guest *guest, uint64_t id, int number, unsigned flags)
{
    struct seccomp_notif_resp response = {.id = id, .error = -number, .flags = flags};

    ioctl(guest->notifier, SECCOMP_IOCTL_NOTIF_SEND, &response);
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
static bool lead_to_host(struct guest *guest, const struct seccomp_notif *notice)
{
    struct given_address given;
    const union address *address = &given.address;
    const socklen_t length = connect_address(notice, &given);
    AUTO_FREE char *path = NULL;

    if (!length)
        return false;
    if (address->any.sa_family == AF_UNIX && *address->local.sun_path)
        path = shared_socket((pid_t)notice->pid, address->local.sun_path);
    if (!path && !(guest->start.host_network && address_is_loopback(address, length) &&
                   !listens_on(address, length)))
        return false;
    struct pending_connect call = {
        notice->id, connect_socket(notice, "proc", address->any.sa_family), address->any.sa_family};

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

    if (ioctl(guest->notifier, SECCOMP_IOCTL_NOTIF_RECV, &notice) == 0 &&
        !(guest->diverted >= 0 && diverter_take_call(&notice)) && !lead_to_host(guest, &notice))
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
