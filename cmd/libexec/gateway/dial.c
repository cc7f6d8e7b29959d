#include <errno.h>
#include <netdb.h>
#include <netinet/tcp.h>
#include <stdarg.h>
#include <stdio.h>

#include "base/denial-event.h"
#include "base/file.h"
#include "gateway.h"
#include "net/divert.h"
#include "net/listeners.h"
#include "net/locality.h"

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
    refusal->number = status == 403 ? ECONNREFUSED : EHOSTUNREACH;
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
    if (target->is_ip)
        return refuse_host(target, refusal);
    AUTO_FREE char *text = endpoint_format(target);
    AUTO_FREE char *other = endpoint_format(address);
    AUTO_FREE char *both = xasprintf("%s %s", text, other);
    AUTO_FREE char *grant = endpoint_grant(address);

    denial_event_send(GATEWAY_FD_CONTROL, DENIED_PRIVATE, both);
    return refuse(refusal, 403, "sbx denies %s, whose address %s is %s; add %s", text,
                  address->host, ip_is_public(&address->ip) ? "local" : "not public", grant);
}

/* Under --net nat the proxy reaches what packets do, so that a client loses nothing by using it. */
static bool rests_on_nat(const struct endpoint *target)
{
    return settings.has_nat && !is_allowed(target);
}

static int keep_allowed(const struct endpoint *target, bool has_upstream,
                        struct addresses *addresses, struct refusal *refusal)
{
    struct endpoint refused = {0};
    size_t kept = 0;

    for (size_t i = 0; i < addresses->count; i++) {
        struct endpoint address = endpoint_of_ip(&addresses->items[i], target->port);
        enum locality locality = rests_on_nat(target)        ? locality_of(&address.ip)
                                 : ip_is_public(&address.ip) ? LOCALITY_INTERNET
                                                             : LOCALITY_LOCAL;

        /* A sandbox around this one makes up addresses, and its proxy knows the real ones. */
        if (locality == LOCALITY_NO_ROUTE ||
            (has_upstream && made_up_number(&address.ip) < MADE_UP_COUNT))
            continue;
        if (locality == LOCALITY_INTERNET || is_allowed(&address))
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

/* Sets `reached` to the address that has answered. */
static int connect_to_any(uint16_t port, const struct addresses *addresses, const char *title,
                          struct endpoint *reached, struct refusal *refusal)
{
    errno = EHOSTUNREACH;
    for (size_t i = 0; i < addresses->count; i++) {
        *reached = endpoint_of_ip(&addresses->items[i], port);
        int fd =
            connect_to(&reached->ip, port, i + 1 < addresses->count ? SHORT_TIMEOUT : LONG_TIMEOUT);

        if (fd >= 0)
            return fd;
    }
    const int number = errno == EINPROGRESS ? ETIMEDOUT : errno;

    refuse(refusal, number == ETIMEDOUT ? 504 : 502, "cannot connect to %s: %s", title,
           strerror(number));
    refusal->number = number;
    return -1;
}

int check_target(const struct endpoint *target, struct refusal *refusal)
{
    return settings.has_nat || is_allowed(target) ? 0 : refuse_host(target, refusal);
}

/* The caller's proxy would choose the address itself, and could choose a local one. */
const struct upstream *choose_upstream(const struct endpoint *target, bool is_tunnel)
{
    return rests_on_nat(target) ? NULL : upstreams_choose(&settings.upstreams, target, is_tunnel);
}

static void start_counting(struct connection *connection, const struct endpoint *target)
{
    struct traffic_totals *totals = meter_find(target);

    totals->count++;
    totals->sent += connection->inside.end - connection->inside.start;
    connection->inside.counter = &totals->sent;
    connection->outside.counter = &totals->received;
}

int dial(struct connection *connection, const struct endpoint *target,
         const struct upstream *upstream, struct refusal *refusal)
{
    const bool has_rule = !rests_on_nat(target);
    struct addresses addresses;
    struct endpoint reached = {0};

    /* Check the rules first, since a DNS query would leak the name. Behind a proxy, the host may
     * well be unable to look up names itself. */
    if (check_target(target, refusal) < 0 ||
        (look_up(target, &addresses, refusal) < 0 && !upstream) ||
        keep_allowed(target, upstream, &addresses, refusal) < 0)
        return -1;
    if (upstream && look_up(&upstream->at, &addresses, refusal) < 0)
        return refuse(refusal, 502, "cannot look up the caller's proxy");
    connection->outside.fd =
        connect_to_any(upstream ? upstream->at.port : target->port, &addresses,
                       upstream ? "the caller's proxy" : target->host, &reached, refusal);
    if (connection->outside.fd < 0)
        return -1;
    const bool is_private = !upstream && !ip_is_public(&reached.ip);

    if (!rules_follow(connection, has_rule || upstream ? target : NULL,
                      is_private ? &reached : NULL))
        return refuse_host(target, refusal);
    start_counting(connection, target);
    return 0;
}

void hang_up(struct connection *connection)
{
    rules_forget(connection);
    close_fd(&connection->outside.fd);
    connection->outside.start = connection->outside.end = 0;
    connection->inside.counter = connection->outside.counter = NULL;
}
