#include "net/address.h"

#include <arpa/inet.h>
#include <string.h>

#include "base/memory.h"

#define FOUR(a, b, c) ((uint32_t)(a) << 24 | (b) << 16 | (c) << 8)

static const struct {
    uint32_t first;
    unsigned bits;
} set_aside[] = {
    {FOUR(0, 0, 0), 8},            /* this network */
    {FOUR(10, 0, 0), 8},           /* private */
    {FOUR(100, 64, 0), 10},        /* carriers' NAT, and some VPNs and clouds */
    {FOUR(127, 0, 0), 8},          /* loopback */
    {FOUR(168, 63, 129) | 16, 32}, /* Azure's services for its own machines */
    {FOUR(169, 254, 0), 16},       /* link-local, with the clouds' metadata */
    {FOUR(172, 16, 0), 12},        /* private */
    {FOUR(192, 0, 0), 24},         /* protocol assignments */
    {FOUR(192, 168, 0), 16},       /* private */
    {FOUR(198, 18, 0), 15},        /* benchmarking */
    {FOUR(224, 0, 0), 3},          /* multicast, reserved and broadcast */
};

struct in6_addr ip_mapped(struct in_addr four)
{
    return (struct in6_addr){.s6_addr32 = {0, 0, htonl(0xffff), four.s_addr}};
}

bool ip_parse(const char *text, struct in6_addr *ip)
{
    struct in_addr four;

    if (inet_pton(AF_INET, text, &four) != 1)
        return inet_pton(AF_INET6, text, ip) == 1;
    *ip = ip_mapped(four);
    return true;
}

void ip_format(const struct in6_addr *ip, char text[INET6_ADDRSTRLEN])
{
    if (IN6_IS_ADDR_V4MAPPED(ip))
        inet_ntop(AF_INET, &ip->s6_addr32[3], text, INET6_ADDRSTRLEN);
    else
        inet_ntop(AF_INET6, ip, text, INET6_ADDRSTRLEN);
}

bool ip_of(const union address *address, size_t length, struct in6_addr *ip, uint16_t *port)
{
    if (length >= sizeof(address->in) && address->any.sa_family == AF_INET)
        *ip = ip_mapped(address->in.sin_addr);
    else if (length >= sizeof(address->in6) && address->any.sa_family == AF_INET6)
        *ip = address->in6.sin6_addr;
    else
        return false;
    *port = ntohs(address->in.sin_port);
    return true;
}

bool ip_has_prefix(const struct in6_addr *ip, const struct in6_addr *prefix, unsigned bits)
{
    unsigned whole = bits / 8, rest = bits % 8;

    return memcmp(ip, prefix, whole) == 0 &&
           (!rest || !((ip->s6_addr[whole] ^ prefix->s6_addr[whole]) >> (8 - rest)));
}

bool ip_is_loopback(const struct in6_addr *ip)
{
    if (!IN6_IS_ADDR_V4MAPPED(ip))
        return IN6_IS_ADDR_LOOPBACK(ip) || IN6_IS_ADDR_UNSPECIFIED(ip);
    return ip->s6_addr32[3] == INADDR_ANY || ip->s6_addr[12] == IN_LOOPBACKNET;
}

bool ip_is_unicast(const struct in6_addr *ip)
{
    if (!IN6_IS_ADDR_V4MAPPED(ip))
        return !IN6_IS_ADDR_MULTICAST(ip) && !IN6_IS_ADDR_UNSPECIFIED(ip);
    return ip->s6_addr[12] != 0 && ip->s6_addr[12] < 224;
}

bool ip_unwrap(const struct in6_addr *ip, struct in6_addr *inner)
{
    static const struct in6_addr nat64 = {.s6_addr = {0x00, 0x64, 0xff, 0x9b}},
                                 six_to_four = {.s6_addr = {0x20, 0x02}};
    struct in_addr four;

    if (ip_has_prefix(ip, &nat64, 96))
        memcpy(&four, ip->s6_addr + 12, sizeof(four));
    else if (ip_has_prefix(ip, &six_to_four, 16))
        memcpy(&four, ip->s6_addr + 2, sizeof(four));
    else
        return false;
    *inner = ip_mapped(four);
    return true;
}

bool ip_is_public(const struct in6_addr *ip)
{
    static const struct in6_addr teredo = {.s6_addr = {0x20, 0x01}}, global = {.s6_addr = {0x20}};
    struct in6_addr four = *ip;

    if (!IN6_IS_ADDR_V4MAPPED(ip) && !ip_unwrap(ip, &four))
        return ip_has_prefix(ip, &global, 3) && !ip_has_prefix(ip, &teredo, 32);
    for (size_t i = 0; i < COUNT(set_aside); i++)
        if (!((ntohl(four.s6_addr32[3]) ^ set_aside[i].first) >> (32 - set_aside[i].bits)))
            return false;
    return true;
}

bool address_is_loopback(const union address *address, size_t length)
{
    struct in6_addr ip;
    uint16_t port;

    return ip_of(address, length, &ip, &port) && ip_is_loopback(&ip);
}
