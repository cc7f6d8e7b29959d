/* The packet filter of --net nat. No packet is sent. */
#include "../../cmd/libexec/gateway/nat.h"

#include <string.h>

#include "base/memory.h"
#include "tap.h"

enum { OPEN_PORT = 8080, IP = ETH_HLEN };

struct frame {
    unsigned char bytes[80];
    size_t length;
};

static enum locality locate(const struct in6_addr *ip)
{
    return ip_is_public(ip) ? LOCALITY_INTERNET : LOCALITY_LOCAL;
}

static bool has_rule(const struct in6_addr *ip, uint16_t port)
{
    (void)ip;
    return port == OPEN_PORT;
}

/* A UDP datagram of 12 zeros, which is also a name query. */
static struct frame datagram(const char *address, uint16_t port)
{
    const bool is_six = strchr(address, ':');
    const size_t size = is_six ? 16 : 4, source = IP + (is_six ? 8 : 12), udp = source + 2 * size;
    struct frame frame = is_six ? (struct frame){{[12] = 0x86, 0xdd, 0x60, [19] = 20, 17}, 74}
                                : (struct frame){{[12] = 8, 0, 0x45, [17] = 40, [23] = 17}, 54};
    struct in6_addr from, to;

    ip_parse(is_six ? NAT_ADDRESS_SIX : NAT_ADDRESS, &from);
    ip_parse(address, &to);
    memcpy(frame.bytes + source, from.s6_addr + 16 - size, size);
    memcpy(frame.bytes + source + size, to.s6_addr + 16 - size, size);
    frame.bytes[udp + 2] = (unsigned char)(port >> 8);
    frame.bytes[udp + 3] = (unsigned char)port;
    frame.bytes[udp + 5] = 20;
    return frame;
}

static enum nat_verdict judge(struct frame frame)
{
    return nat_judge(frame.bytes, frame.length, &(struct nat_questions){locate, has_rule},
                     &(struct packet){0});
}

static void check_destinations(void)
{
    static const char *const public[] = {"192.0.2.1", "2001:db8::1", "64:ff9b::192.0.2.1",
                                         "2002:c000:201::1"};
    static const char *const local[] = {"10.0.0.1",
                                        "169.254.7.7",
                                        "fd00::1",
                                        "64:ff9b::10.0.0.1",
                                        "64:ff9b:1::a00:1",
                                        "2002:a00:1::1",
                                        "2001:0:c000:201::f5ff:fffe",
                                        "::10.0.0.1"};
    static const char *const closed[] = {"127.0.0.1",
                                         "0.0.0.0",
                                         "255.255.255.255",
                                         "224.0.0.1",
                                         NAT_GATEWAY,
                                         NAT_ADDRESS,
                                         NAT_NAME_SERVER,
                                         NAT_GATEWAY_SIX,
                                         "::1",
                                         "::",
                                         "ff02::1",
                                         "fe80::1",
                                         "::ffff:127.0.0.1",
                                         "::ffff:192.0.2.1"};

    for (size_t i = 0; i < COUNT(public); i++)
        check(judge(datagram(public[i], 80)) == NAT_PASS, "%s is reached", public[i]);
    for (size_t i = 0; i < COUNT(local); i++)
        check(judge(datagram(local[i], 80)) == NAT_DENY &&
                  judge(datagram(local[i], OPEN_PORT)) == NAT_PASS,
              "%s needs a rule", local[i]);
    for (size_t i = 0; i < COUNT(closed); i++)
        check(judge(datagram(closed[i], OPEN_PORT)) <= NAT_REFUSE, "no rule opens %s", closed[i]);
}

static void check_shapes(void)
{
    static const struct {
        const char *what, *address;
        size_t offset;
        unsigned char byte;
    } changes[] = {
        {"IP options", "192.0.2.1", IP, 0x46},
        {"a wrong length", "192.0.2.1", IP + 3, 28},
        {"more fragments", "192.0.2.1", IP + 6, 0x20},
        {"a fragment offset", "192.0.2.1", IP + 7, 1},
        {"IPv6 inside", "192.0.2.1", IP + 9, IPPROTO_IPV6},
        {"another source", "192.0.2.1", IP + 12, 127},
        {"hop-by-hop options", "2001:db8::1", IP + 6, IPPROTO_HOPOPTS},
        {"a routing header", "2001:db8::1", IP + 6, IPPROTO_ROUTING},
        {"a fragment header", "2001:db8::1", IP + 6, IPPROTO_FRAGMENT},
        {"destination options", "2001:db8::1", IP + 6, IPPROTO_DSTOPTS},
    };
    struct frame query = datagram(NAT_NAME_SERVER, 53);

    for (size_t i = 0; i < COUNT(changes); i++) {
        struct frame frame = datagram(changes[i].address, 80);

        frame.bytes[changes[i].offset] = changes[i].byte;
        check(judge(frame) == NAT_DROP, "a packet with %s is dropped", changes[i].what);
    }
    check(judge(query) == NAT_LOOK_UP, "a name query is answered");
    query.bytes[IP + 30] = 5 << 3;
    check(judge(query) == NAT_REFUSE, "but not an update");
}

int main(void)
{
    check_destinations();
    check_shapes();
    return tap_done();
}
