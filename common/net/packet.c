#include "net/packet.h"

#include <arpa/inet.h>
#include <netinet/icmp6.h>
#include <netinet/if_ether.h>
#include <netinet/ip.h>
#include <netinet/ip6.h>
#include <netinet/ip_icmp.h>
#include <netinet/tcp.h>
#include <netinet/udp.h>
#include <string.h>
#include <sys/param.h>

/* NDP accepts no lower one. */
enum { HOP_LIMIT = 255 };

/* Headers are copied out of a frame and into it, since they are not aligned there. */

static bool parse_four(struct packet *packet)
{
    struct ip ip;

    if (packet->length < ETH_HLEN + sizeof(ip))
        return false;
    memcpy(&ip, packet->frame + ETH_HLEN, sizeof(ip));
    packet->from = ip_mapped(ip.ip_src);
    packet->to = ip_mapped(ip.ip_dst);
    packet->protocol = ip.ip_p;
    packet->segment = packet->frame + ETH_HLEN + sizeof(ip);
    return ip.ip_v == 4 && ip.ip_hl == sizeof(ip) / 4 && !(ntohs(ip.ip_off) & ~IP_DF) &&
           ntohs(ip.ip_len) == packet->length - ETH_HLEN;
}

static bool parse_six(struct packet *packet)
{
    struct ip6_hdr ip;

    if (packet->length < ETH_HLEN + sizeof(ip))
        return false;
    memcpy(&ip, packet->frame + ETH_HLEN, sizeof(ip));
    packet->is_six = true;
    packet->from = ip.ip6_src;
    packet->to = ip.ip6_dst;
    packet->protocol = ip.ip6_nxt == IPPROTO_ICMPV6 ? IPPROTO_ICMP : ip.ip6_nxt;
    packet->segment = packet->frame + ETH_HLEN + sizeof(ip);
    return ip.ip6_vfc >> 4 == 6 && ip.ip6_nxt != IPPROTO_ICMP &&
           ntohs(ip.ip6_plen) == packet->length - ETH_HLEN - sizeof(ip) &&
           !IN6_IS_ADDR_V4MAPPED(&packet->from) && !IN6_IS_ADDR_V4MAPPED(&packet->to);
}

static uint16_t number_at(const unsigned char *bytes)
{
    return (uint16_t)(bytes[0] << 8 | bytes[1]);
}

/* Returns the length of the transport header, or 0 if it is not a sound one. */
static size_t parse_transport(struct packet *packet, size_t length)
{
    struct tcphdr tcp;

    if (length < sizeof(struct udphdr))
        return 0;
    if (packet->protocol == IPPROTO_ICMP)
        return *packet->segment == (packet->is_six ? ICMP6_ECHO_REQUEST : ICMP_ECHO) ? ICMP_MINLEN
                                                                                     : 0;
    packet->from_port = number_at(packet->segment);
    packet->to_port = number_at(packet->segment + offsetof(struct udphdr, dest));
    if (!packet->to_port)
        return 0;
    if (packet->protocol == IPPROTO_UDP &&
        number_at(packet->segment + offsetof(struct udphdr, len)) == length)
        return sizeof(struct udphdr);
    if (packet->protocol != IPPROTO_TCP || length < sizeof(tcp))
        return 0;
    memcpy(&tcp, packet->segment, sizeof(tcp));
    size_t header = (size_t)tcp.th_off * 4;

    packet->tcp_flags = tcp.th_flags;
    return header >= sizeof(tcp) && header <= length ? header : 0;
}

static uint16_t type_of(const unsigned char *frame, size_t length)
{
    return length < ETH_HLEN ? 0 : number_at(frame + offsetof(struct ether_header, ether_type));
}

bool packet_parse(const unsigned char *frame, size_t length, struct packet *packet)
{
    uint16_t type = length > LONGEST_PACKET ? 0 : type_of(frame, length);

    *packet = (struct packet){.frame = frame, .length = length};
    if (!(type == ETHERTYPE_IP ? parse_four(packet) : type == ETHERTYPE_IPV6 && parse_six(packet)))
        return false;
    size_t rest = (size_t)(frame + length - packet->segment);
    size_t header = parse_transport(packet, rest);

    packet->data = packet->segment + header;
    packet->data_length = rest - header;
    return header > 0;
}

static uint32_t sum_of(const void *data, size_t length)
{
    const unsigned char *bytes = data;
    uint32_t sum = 0;

    for (size_t i = 0; i < length; i++)
        sum += i % 2 ? bytes[i] : (uint32_t)bytes[i] << 8;
    return sum;
}

/* The checksum of RFC 1071, in network order. It is never 0, which to UDP means none. */
static uint16_t checksum_of(uint32_t sum)
{
    while (sum >> 16)
        sum = (sum & 0xffff) + (sum >> 16);
    return htons((uint16_t)~sum ?: 0xffff);
}

/* A transport header whose checksum is still 0, and what follows it. */
struct segment {
    uint8_t protocol;
    const void *header;
    size_t header_length, checksum_offset;
    const void *data;
    size_t data_length;
};

/* Writes the header of a packet back to the sender. Returns the sum of its two addresses. */
static uint32_t put_ip_header(const struct packet *packet, uint8_t protocol, size_t length,
                              unsigned char *at)
{
    struct ip6_hdr six = {.ip6_src = packet->to, .ip6_dst = packet->from};
    struct ip four = {.ip_v = 4,
                      .ip_hl = sizeof(four) / 4,
                      .ip_len = htons((uint16_t)(sizeof(four) + length)),
                      .ip_ttl = HOP_LIMIT,
                      .ip_p = protocol,
                      .ip_src = {packet->to.s6_addr32[3]},
                      .ip_dst = {packet->from.s6_addr32[3]}};

    if (!packet->is_six) {
        memcpy(at, &four, sizeof(four));
        four.ip_sum = checksum_of(sum_of(at, sizeof(four)));
        memcpy(at, &four, sizeof(four));
        return sum_of(at + offsetof(struct ip, ip_src), 2 * sizeof(four.ip_src));
    }
    six.ip6_vfc = 6 << 4;
    six.ip6_plen = htons((uint16_t)length);
    six.ip6_nxt = protocol;
    six.ip6_hlim = HOP_LIMIT;
    memcpy(at, &six, sizeof(six));
    return sum_of(at + offsetof(struct ip6_hdr, ip6_src), 2 * sizeof(six.ip6_src));
}

static size_t reply(const struct packet *packet, const struct segment *segment,
                    unsigned char *frame)
{
    size_t length = segment->header_length + segment->data_length;
    size_t start = ETH_HLEN + (packet->is_six ? sizeof(struct ip6_hdr) : sizeof(struct ip));
    struct ether_header ethernet = {
        .ether_shost = {2}, .ether_type = htons(packet->is_six ? ETHERTYPE_IPV6 : ETHERTYPE_IP)};
    uint32_t pseudo_header = put_ip_header(packet, segment->protocol, length, frame + ETH_HLEN) +
                             segment->protocol + (uint32_t)length;

    memcpy(ethernet.ether_dhost, packet->frame + ETH_ALEN, ETH_ALEN);
    memcpy(frame, &ethernet, ETH_HLEN);
    memcpy(frame + start, segment->header, segment->header_length);
    if (segment->data_length)
        memcpy(frame + start + segment->header_length, segment->data, segment->data_length);
    uint16_t checksum = checksum_of(sum_of(frame + start, length) +
                                    (segment->protocol == IPPROTO_ICMP ? 0 : pseudo_header));

    memcpy(frame + start + segment->checksum_offset, &checksum, sizeof(checksum));
    return start + length;
}

/* As for a closed port: RFC 9293, 3.10.7.1. */
static size_t reset(const struct packet *packet, unsigned char *frame)
{
    struct tcphdr theirs, ours = {0};

    memcpy(&theirs, packet->segment, sizeof(theirs));
    if (theirs.rst)
        return 0;
    ours.source = theirs.dest;
    ours.dest = theirs.source;
    ours.doff = sizeof(ours) / 4;
    ours.rst = 1;
    ours.ack = !theirs.ack;
    if (theirs.ack)
        ours.seq = theirs.ack_seq;
    else
        ours.ack_seq =
            htonl(ntohl(theirs.seq) + (uint32_t)packet->data_length + theirs.syn + theirs.fin);
    return reply(packet,
                 &(struct segment){IPPROTO_TCP, &ours, sizeof(ours),
                                   .checksum_offset = offsetof(struct tcphdr, check)},
                 frame);
}

size_t packet_refuse(const struct packet *packet, unsigned char frame[LONGEST_PACKET])
{
    enum { MOST_QUOTED = 128 };
    static const unsigned char four[ICMP_MINLEN] = {ICMP_DEST_UNREACH, ICMP_PKT_FILTERED},
                               six[ICMP_MINLEN] = {ICMP6_DST_UNREACH, ICMP6_DST_UNREACH_ADMIN};

    if (packet->protocol == IPPROTO_TCP)
        return reset(packet, frame);
    return reply(packet,
                 &(struct segment){packet->is_six ? IPPROTO_ICMPV6 : IPPROTO_ICMP,
                                   packet->is_six ? six : four, ICMP_MINLEN,
                                   offsetof(struct icmphdr, checksum), packet->frame + ETH_HLEN,
                                   MIN(packet->length - ETH_HLEN, MOST_QUOTED)},
                 frame);
}

size_t packet_answer(const struct packet *packet, const void *data, size_t length,
                     unsigned char frame[LONGEST_PACKET])
{
    const struct udphdr udp = {.source = htons(packet->to_port),
                               .dest = htons(packet->from_port),
                               .len = htons((uint16_t)(sizeof(udp) + length))};

    return reply(packet,
                 &(struct segment){IPPROTO_UDP, &udp, sizeof(udp), offsetof(struct udphdr, check),
                                   data, length},
                 frame);
}

int packet_ask_router(int passt)
{
    static const unsigned char addresses[ETH_HLEN] = {2, [ETH_ALEN] = 2};
    struct nd_neighbor_solicit question = {.nd_ns_hdr.icmp6_type = ND_NEIGHBOR_SOLICIT};
    struct packet from_router = {.frame = addresses, .is_six = true};
    struct __attribute__((packed)) {
        uint32_t arp_length;
        struct ether_header ethernet;
        struct ether_arp arp;
        uint32_t ndp_length;
        unsigned char ndp[ETH_HLEN + sizeof(struct ip6_hdr) + sizeof(question)];
    } frames = {
        htonl(ETH_HLEN + sizeof(frames.arp)),
        {.ether_shost = {2}, .ether_type = htons(ETHERTYPE_ARP)},
        {.ea_hdr = {htons(ARPHRD_ETHER), htons(ETHERTYPE_IP), ETH_ALEN, sizeof(in_addr_t),
                    htons(ARPOP_REQUEST)},
         .arp_sha = {2}},
        .ndp_length = htonl(sizeof(frames.ndp)),
    };

    inet_pton(AF_INET, NAT_ADDRESS, frames.arp.arp_spa);
    inet_pton(AF_INET, NAT_GATEWAY, frames.arp.arp_tpa);
    ip_parse(NAT_GATEWAY_SIX, &from_router.from);
    ip_parse(NAT_ADDRESS_SIX, &from_router.to);
    question.nd_ns_target = from_router.from;
    reply(&from_router,
          &(struct segment){IPPROTO_ICMPV6, &question, sizeof(question),
                            .checksum_offset = offsetof(struct icmp6_hdr, icmp6_cksum)},
          frames.ndp);
    return send(passt, &frames, sizeof(frames), MSG_NOSIGNAL) == sizeof(frames) ? 0 : -1;
}

int packet_router_version(const unsigned char *frame, size_t length)
{
    const size_t start = ETH_HLEN + sizeof(struct ip6_hdr);
    struct nd_neighbor_advert answer;
    struct in6_addr router;

    if (type_of(frame, length) == ETHERTYPE_ARP && length >= ETH_HLEN + sizeof(struct arphdr))
        return number_at(frame + ETH_HLEN + offsetof(struct arphdr, ar_op)) == ARPOP_REPLY ? 4 : 0;
    if (type_of(frame, length) != ETHERTYPE_IPV6 || length < start + sizeof(answer) ||
        frame[ETH_HLEN + offsetof(struct ip6_hdr, ip6_nxt)] != IPPROTO_ICMPV6)
        return 0;
    memcpy(&answer, frame + start, sizeof(answer));
    ip_parse(NAT_GATEWAY_SIX, &router);
    bool is_answer = answer.nd_na_type == ND_NEIGHBOR_ADVERT &&
                     IN6_ARE_ADDR_EQUAL(&answer.nd_na_target, &router);

    return is_answer ? 6 : 0;
}
