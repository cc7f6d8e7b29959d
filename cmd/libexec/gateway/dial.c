#include <errno.h>
#include <netdb.h>
#include <netinet/tcp.h>
#include <stdarg.h>
#include <stdio.h>

#include "base/denial-event.h"
#include "base/file.h"
#include "gateway.h"
#include "net/listeners.h"

enum { MOST_ADDRESSES = 8 };

/* Connect timeouts in seconds: for an address that has others after it, and for the last. */
enum { SHORT_TIMEOUT = 4, LONG_TIMEOUT = 30 };

struct addresses {
    struct in6_addr items[MOST_ADDRESSES];
    size_t count;
};

struct settings settings;

int refuse(struct refusal *refusal, int status, const char *format, ...)
{
    va_list arguments;

    refusal->status = status;
    va_start(arguments, format);
    vsnprintf(refusal->text, sizeof(refusal->text), format, arguments);
    va_end(arguments);
    return -1;
}

static int look_up(const struct endpoint *endpoint, struct addresses *addresses,
                   struct refusal *refusal)
{
    const struct addrinfo hints = {.ai_socktype = SOCK_STREAM};
    struct addrinfo *found;
    uint16_t port;

    *addresses = (struct addresses){{endpoint->ip}, endpoint->is_ip};
    if (endpoint->is_ip)
        return 0;
    int number = getaddrinfo(endpoint->host, NULL, &hints, &found);

    if (number)
        return refuse(refusal, 502, "cannot look up %s: %s", endpoint->host, gai_strerror(number));
    for (struct addrinfo *at = found; at && addresses->count < MOST_ADDRESSES; at = at->ai_next)
        addresses->count += ip_of((const void *)at->ai_addr, at->ai_addrlen,
                                  &addresses->items[addresses->count], &port);
    freeaddrinfo(found);
    return 0;
}

static int refuse_host(const struct endpoint *target, struct refusal *refusal)
{
    AUTO_FREE char *text = endpoint_format(target);
    AUTO_FREE char *grant = endpoint_grant(target);

    denial_event_send(GATEWAY_FD_CONTROL, DENIED_HOST, text);
    return refuse(refusal, 403, "sbx denies %s; add %s", text, grant);
}

static int refuse_private(const struct endpoint *target, const struct endpoint *address,
                          struct refusal *refusal)
{
    AUTO_FREE char *text = endpoint_format(target);
    AUTO_FREE char *other = endpoint_format(address);
    AUTO_FREE char *both = xasprintf("%s %s", text, other);
    AUTO_FREE char *grant = endpoint_grant(address);

    denial_event_send(GATEWAY_FD_CONTROL, DENIED_PRIVATE, both);
    return refuse(refusal, 403, "sbx denies %s, whose address %s is not public; add %s", text,
                  address->host, grant);
}

static int keep_allowed(const struct endpoint *target, struct addresses *addresses,
                        struct refusal *refusal)
{
    struct endpoint refused = {0};
    size_t kept = 0;

    for (size_t i = 0; i < addresses->count; i++) {
        struct endpoint address = endpoint_of_ip(&addresses->items[i], target->port);

        if (ip_is_public(&address.ip) || rules_allow(&settings.rules, &address))
            addresses->items[kept++] = address.ip;
        else if (!refused.port || !IN6_IS_ADDR_V4MAPPED(&refused.ip))
            refused = address;
    }
    addresses->count = kept;
    return !kept && refused.port ? refuse_private(target, &refused, refusal) : 0;
}

static int connect_to(const struct in6_addr *ip, uint16_t port, int seconds)
{
    const struct timeval time_limit = {.tv_sec = seconds}, endless = {0};
    union address address;
    socklen_t length = ip_to_address(ip, port, &address);
    AUTO_CLOSE int fd = socket(address.any.sa_family, SOCK_STREAM | SOCK_CLOEXEC, 0);

    if (fd < 0 || setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &time_limit, sizeof(time_limit)) < 0 ||
        connect(fd, &address.any, length) < 0 ||
        setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &endless, sizeof(endless)) < 0)
        return -1;
    setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    setsockopt(fd, SOL_SOCKET, SO_KEEPALIVE, &(int){1}, sizeof(int));
    return take_fd(&fd);
}

static int connect_to_any(const struct endpoint *endpoint, const struct addresses *addresses,
                          const char *title, struct refusal *refusal)
{
    errno = EHOSTUNREACH;
    for (size_t i = 0; i < addresses->count; i++) {
        int fd = connect_to(&addresses->items[i], endpoint->port,
                            i + 1 < addresses->count ? SHORT_TIMEOUT : LONG_TIMEOUT);

        if (fd >= 0)
            return fd;
    }
    bool is_late = errno == EINPROGRESS;

    return refuse(refusal, is_late ? 504 : 502, "cannot connect to %s: %s", title,
                  strerror(is_late ? ETIMEDOUT : errno));
}

int dial(const struct endpoint *target, const struct upstream *upstream, struct refusal *refusal)
{
    struct addresses addresses;

    /* Check the rules first, since a DNS query would leak the name. */
    if (!rules_allow(&settings.rules, target))
        return refuse_host(target, refusal);
    /* Behind a proxy, the host may well be unable to look up names itself. */
    if ((look_up(target, &addresses, refusal) < 0 && !upstream) ||
        keep_allowed(target, &addresses, refusal) < 0)
        return -1;
    if (!upstream)
        return connect_to_any(target, &addresses, target->host, refusal);
    if (look_up(&upstream->at, &addresses, refusal) < 0)
        return refuse(refusal, 502, "cannot look up the caller's proxy");
    return connect_to_any(&upstream->at, &addresses, "the caller's proxy", refusal);
}
