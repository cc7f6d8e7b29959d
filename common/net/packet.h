/* The Ethernet frames of --net nat: reading the sandbox's, and making answers to them. */
#pragma once

#include <net/ethernet.h>
#include <stddef.h>

#include "core/view/network.h"
#include "net/address.h"

enum { LONGEST_PACKET = ETH_HLEN + NAT_MTU };

struct packet {
    const unsigned char *frame;
    size_t length;
    bool is_six;
    struct in6_addr from, to;
    uint8_t protocol;            /* IPPROTO_TCP, IPPROTO_UDP, or IPPROTO_ICMP for any ping */
    uint16_t from_port, to_port; /* 0 for a ping */
    uint8_t tcp_flags;
    const unsigned char *segment, *data; /* where the transport header starts, and what follows */
    size_t data_length;
};

/* Takes only a whole TCP segment, UDP datagram or ping that directly follows a plain IP header.
 * With fragments, IP options, extension headers or an IPv4 address in an IPv6 header, passt could
 * see another destination than the one that was checked. `packet` points into `frame`. */
bool packet_parse(const unsigned char *frame, size_t length, struct packet *packet);

/* Makes the frame that fails the sender's call at once: a reset for TCP, or else an ICMP error.
 * Returns its length, or 0 if no answer is due. */
size_t packet_refuse(const struct packet *packet, unsigned char frame[LONGEST_PACKET]);

enum { LONGEST_UDP_ANSWER = NAT_MTU - 48 };

/* Makes the answer to a UDP datagram, from at most LONGEST_UDP_ANSWER bytes. Returns its length. */
size_t packet_answer(const struct packet *packet, const void *data, size_t length,
                     unsigned char frame[LONGEST_PACKET]);

/* Asks passt for the router's hardware address, by ARP and by NDP. It answers once for each version
 * of IP that it serves. Returns -1 with errno. */
int packet_ask_router(int passt);

/* Returns 4 or 6 if the frame is such an answer, or else 0. */
int packet_router_version(const unsigned char *frame, size_t length);
