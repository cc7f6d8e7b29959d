#include "net/locality.h"

#include <errno.h>
#include <ifaddrs.h>
#include <linux/rtnetlink.h>
#include <pthread.h>
#include <string.h>

#include "base/file.h"
#include "base/memory.h"

/* A route without a next hop leads to a link, unless it has fewer bits than this. Then it is the
 * way out through a tunnel or a modem, such as 0.0.0.0/0, 128.0.0.0/1 or 2000::/3. */
enum { SHORTEST_LINK_PREFIX = 8 };

/* What the kernel has said. It holds until `changes` has a message. */
static struct {
    pthread_mutex_t lock;
    int changes;
    struct ifaddrs *addresses;
    struct answer {
        bool is_known;
        struct in6_addr ip;
        enum locality locality;
    } answers[1024];
} cache = {PTHREAD_MUTEX_INITIALIZER, .changes = -1};

static int open_netlink(uint32_t groups)
{
    const struct sockaddr_nl address = {.nl_family = AF_NETLINK, .nl_groups = groups};
    AUTO_CLOSE int fd = socket(AF_NETLINK, SOCK_RAW | SOCK_CLOEXEC | SOCK_NONBLOCK, NETLINK_ROUTE);

    return fd < 0 || bind(fd, (const void *)&address, sizeof(address)) < 0 ? -1 : take_fd(&fd);
}

static bool refresh(void)
{
    if (cache.addresses && recv(cache.changes, NULL, 0, 0) < 0 && errno == EAGAIN)
        return true;
    if (cache.addresses)
        freeifaddrs(take_pointer(&cache.addresses));
    memset(cache.answers, 0, sizeof(cache.answers));
    /* A new socket has no backlog. It comes first, so that no later change is missed. */
    close_fd(&cache.changes);
    cache.changes =
        open_netlink(RTMGRP_LINK | RTMGRP_IPV4_IFADDR | RTMGRP_IPV4_ROUTE | RTMGRP_IPV4_RULE |
                     RTMGRP_IPV6_IFADDR | RTMGRP_IPV6_ROUTE | 1U << (RTNLGRP_IPV6_RULE - 1));
    return cache.changes >= 0 && getifaddrs(&cache.addresses) == 0;
}

static bool ip_of_interface(const struct sockaddr *given, struct in6_addr *ip)
{
    union address address = {0};
    uint16_t port;

    if (!given || (given->sa_family != AF_INET && given->sa_family != AF_INET6))
        return false;
    memcpy(&address, given, given->sa_family == AF_INET ? sizeof(address.in) : sizeof(address.in6));
    return ip_of(&address, sizeof(address), ip, &port);
}

/* Routes alone do not tell: a neighbour may be reached by way of the router. */
static bool is_in_own_subnet(const struct in6_addr *ip)
{
    struct in6_addr own, mask;

    for (const struct ifaddrs *at = cache.addresses; at; at = at->ifa_next) {
        if (!ip_of_interface(at->ifa_addr, &own) || !ip_of_interface(at->ifa_netmask, &mask) ||
            IN6_IS_ADDR_V4MAPPED(&own) != IN6_IS_ADDR_V4MAPPED(ip))
            continue;
        bool is_four = IN6_IS_ADDR_V4MAPPED(ip);
        unsigned bits = is_four ? 96 : 0;

        for (size_t i = is_four ? 3 : 0; i < COUNT(mask.s6_addr32); i++)
            bits += (unsigned)__builtin_popcount(mask.s6_addr32[i]);
        /* DHCPv6 hands out single addresses, but the link still has a /64. */
        if (ip_has_prefix(ip, &own, !is_four && bits > 64 ? 64 : bits))
            return true;
    }
    return false;
}

static enum locality judge_route(const struct nlmsghdr *message, const void *address, size_t size)
{
    const struct rtmsg *route = NLMSG_DATA(message);
    bool has_next_hop = false;
    int left = (int)RTM_PAYLOAD(message);

    for (const struct rtattr *at = RTM_RTA(route); RTA_OK(at, left); at = RTA_NEXT(at, left)) {
        if (at->rta_type == RTA_GATEWAY && RTA_PAYLOAD(at) == size &&
            memcmp(RTA_DATA(at), address, size) == 0)
            return LOCALITY_LOCAL; /* the router itself */
        has_next_hop |=
            at->rta_type == RTA_GATEWAY || at->rta_type == RTA_VIA || at->rta_type == RTA_MULTIPATH;
    }
    return route->rtm_type == RTN_UNICAST &&
                   (has_next_hop || route->rtm_dst_len < SHORTEST_LINK_PREFIX)
               ? LOCALITY_INTERNET
               : LOCALITY_LOCAL;
}

/* As `ip route get`. Returns false if the kernel gave no answer. */
static bool ask_kernel(const struct in6_addr *ip, unsigned flags, enum locality *locality)
{
    const bool is_four = IN6_IS_ADDR_V4MAPPED(ip);
    const size_t size = is_four ? sizeof(struct in_addr) : sizeof(*ip);
    struct {
        struct nlmsghdr header;
        struct rtmsg route;
        struct rtattr attribute;
        unsigned char address[sizeof(*ip)];
    } request = {
        {.nlmsg_len = (uint32_t)NLMSG_LENGTH(sizeof(request.route) + RTA_LENGTH(size)),
         .nlmsg_type = RTM_GETROUTE,
         .nlmsg_flags = NLM_F_REQUEST},
        {.rtm_family = is_four ? AF_INET : AF_INET6,
         .rtm_dst_len = (unsigned char)(size * 8),
         .rtm_flags = flags},
        .attribute = {(unsigned short)RTA_LENGTH(size), RTA_DST},
    };
    union {
        struct nlmsghdr header;
        char bytes[8192];
    } reply;
    AUTO_CLOSE int fd = open_netlink(0);

    memcpy(request.address, ip->s6_addr + sizeof(*ip) - size, size);
    if (fd < 0 || send(fd, &request, request.header.nlmsg_len, 0) < 0)
        return false;
    ssize_t length = recv(fd, &reply, sizeof(reply), 0);

    if (length < (ssize_t)NLMSG_SPACE(sizeof(struct rtmsg)) || reply.header.nlmsg_len > length)
        return false;
    *locality = reply.header.nlmsg_type == RTM_NEWROUTE
                    ? judge_route(&reply.header, request.address, size)
                    : LOCALITY_NO_ROUTE;
    return true;
}

static enum locality locate(const struct in6_addr *ip, bool *is_known)
{
    enum locality locality = LOCALITY_NO_ROUTE;

    if (is_in_own_subnet(ip))
        return LOCALITY_LOCAL;
    /* The first answer has the next hop that would be used. Only the second has the prefix of the
     * table's entry, which matters if there is no next hop. */
    *is_known &= ask_kernel(ip, 0, &locality);
    if (locality == LOCALITY_LOCAL)
        *is_known &= ask_kernel(ip, RTM_F_FIB_MATCH, &locality);
    return locality;
}

enum locality locality_of(const struct in6_addr *ip)
{
    const uint32_t *words = ip->s6_addr32;
    struct answer *answer =
        &cache.answers[ntohl(words[0] ^ words[1] ^ words[2] ^ words[3]) % COUNT(cache.answers)];
    struct in6_addr inner;

    if (!ip_is_public(ip))
        return LOCALITY_LOCAL;
    pthread_mutex_lock(&cache.lock);
    if (!refresh()) {
        *answer = (struct answer){.locality = LOCALITY_NO_ROUTE};
    } else if (!answer->is_known || !IN6_ARE_ADDR_EQUAL(&answer->ip, ip)) {
        bool is_known = true;
        bool leads_back = ip_unwrap(ip, &inner) && locate(&inner, &is_known) == LOCALITY_LOCAL;
        enum locality found = leads_back ? LOCALITY_LOCAL : locate(ip, &is_known);

        *answer = (struct answer){is_known, *ip, is_known ? found : LOCALITY_NO_ROUTE};
    }
    enum locality locality = answer->locality;

    pthread_mutex_unlock(&cache.lock);
    return locality;
}
