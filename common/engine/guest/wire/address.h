/* The addresses that a guest may ask the host to connect to. */
#pragma once

#include <netinet/in.h>
#include <stdbool.h>
#include <sys/un.h>

union address {
    struct sockaddr any;
    struct sockaddr_in in;
    struct sockaddr_in6 in6;
    struct sockaddr_un local;
};

/* The unspecified address counts: connect() takes it for the loopback. */
static inline bool address_is_loopback(const union address *address, size_t length)
{
    const struct in6_addr *six = &address->in6.sin6_addr;
    uint32_t four;

    if (address->any.sa_family == AF_INET && length >= sizeof(address->in))
        four = address->in.sin_addr.s_addr;
    else if (address->any.sa_family != AF_INET6 || length < sizeof(address->in6))
        return false;
    else if (IN6_IS_ADDR_V4MAPPED(six))
        four = six->s6_addr32[3];
    else
        return IN6_IS_ADDR_LOOPBACK(six) || IN6_IS_ADDR_UNSPECIFIED(six);
    return four == INADDR_ANY || ntohl(four) >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET;
}
