/* A frame from the sandbox under --net nat, and the answers to it. */
#include <netinet/tcp.h>

#include "../../../cmd/libexec/gateway/nat.h"
#include "../fuzz.h"

enum { OPEN_PORT = 8080 };

static enum locality locate(const struct in6_addr *ip)
{
    return ip_is_public(ip) ? LOCALITY_INTERNET : LOCALITY_LOCAL;
}

static bool has_rule(const struct in6_addr *ip, uint16_t port)
{
    (void)ip;
    return port == OPEN_PORT;
}

/* Reads the destination again, at the fixed places where passt finds it in a plain packet. */
static void require_allowed(const unsigned char *frame)
{
    const unsigned char *ip = frame + ETH_HLEN;
    const bool is_four = frame[12] == 0x08;
    const unsigned char protocol = ip[is_four ? 9 : 6], *ports = ip + (is_four ? 20 : 40);
    const bool has_ports = protocol == IPPROTO_TCP || protocol == IPPROTO_UDP;
    struct in6_addr to = ip_mapped((struct in_addr){0});

    memcpy(to.s6_addr + (is_four ? 12 : 0), ip + (is_four ? 16 : 24), is_four ? 4 : 16);
    require(is_four ? ip[0] == 0x45 && !(ip[6] & 0x3f) && !ip[7] : !IN6_IS_ADDR_V4MAPPED(&to));
    require(has_ports || protocol == (is_four ? IPPROTO_ICMP : IPPROTO_ICMPV6));
    require(!ip_is_loopback(&to));
    require(ip_is_public(&to) || (has_ports && (ports[2] << 8 | ports[3]) == OPEN_PORT));
}

static void run(const char *data, size_t size)
{
    static const struct nat_questions questions = {locate, has_rule};
    static unsigned char frame[LONGEST_PACKET], longest[LONGEST_UDP_ANSWER];
    AUTO_FREE unsigned char *exact = memcpy(xcalloc(size, 1), data, size);
    struct packet packet, back;
    enum nat_verdict verdict = nat_judge(exact, size, &questions, &packet);

    packet_router_version(exact, size);
    if (verdict == NAT_DROP)
        return;
    require(packet.data + packet.data_length == exact + size);
    if (verdict == NAT_PASS)
        require_allowed(exact);
    size_t length = verdict == NAT_LOOK_UP ? packet_answer(&packet, longest, sizeof(longest), frame)
                                           : packet_refuse(&packet, frame);

    require(!length == !!(packet.tcp_flags & TH_RST));
    if (length && packet.from_port && (verdict == NAT_LOOK_UP || packet.protocol == IPPROTO_TCP))
        require(packet_parse(frame, length, &back) && back.to_port == packet.from_port &&
                IN6_ARE_ADDR_EQUAL(&back.to, &packet.from));
}

const struct target packet_target = {.name = "packet", .run = run};
