#include <arpa/nameser.h>

#include "nat.h"

static bool is_address(const struct in6_addr *ip, const char *text)
{
    struct in6_addr other;

    return ip_parse(text, &other) && IN6_ARE_ADDR_EQUAL(ip, &other);
}

/* Only a standard query: the host's name server may trust the host with updates. */
static bool is_name_query(const struct packet *packet)
{
    enum { FLAGS = 2, RESPONSE_AND_OPCODE = 0xf8 };

    return packet->protocol == IPPROTO_UDP && packet->to_port == NS_DEFAULTPORT &&
           packet->data_length >= NS_HFIXEDSZ && packet->data_length <= LONGEST_QUERY &&
           !(packet->data[FLAGS] & RESPONSE_AND_OPCODE);
}

enum nat_verdict nat_judge(const unsigned char *frame, size_t length,
                           const struct nat_questions *questions, struct packet *packet)
{
    const struct in6_addr *to = &packet->to;

    /* A socket that is bound to the interface sends even loopback addresses through it, and some
     * versions of passt would then connect to the host's. */
    if (!packet_parse(frame, length, packet) || ip_is_loopback(to) || !ip_is_unicast(to) ||
        !is_address(&packet->from, packet->is_six ? NAT_ADDRESS_SIX : NAT_ADDRESS))
        return NAT_DROP;
    if (is_address(to, NAT_NAME_SERVER))
        return is_name_query(packet) ? NAT_LOOK_UP : NAT_REFUSE;
    /* passt gives these a meaning of its own, and an IPv6 link-local address names no link. */
    if (is_address(to, packet->is_six ? NAT_GATEWAY_SIX : NAT_GATEWAY) ||
        IN6_ARE_ADDR_EQUAL(to, &packet->from) || IN6_IS_ADDR_LINKLOCAL(to))
        return NAT_REFUSE;
    enum locality locality = questions->locate(to);

    if (locality == LOCALITY_INTERNET)
        return NAT_PASS;
    if (locality == LOCALITY_NO_ROUTE || packet->protocol == IPPROTO_ICMP)
        return NAT_REFUSE;
    return questions->has_rule(to, packet->to_port) ? NAT_PASS : NAT_DENY;
}
