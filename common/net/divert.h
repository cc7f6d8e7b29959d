/* How a client that knows of no proxy reaches the gateway.
 *
 * The gateway's name server gives each allowed name an address that is made up. A TCP connection
 * that would leave the sandbox is diverted to the proxy's port, where a struct diverted goes ahead
 * of the client's bytes. On Linux that is done by net/diverter.h, and on gVisor by its firewall.
 * The header comes from the sandbox, and is trusted no more than a CONNECT is. */
#pragma once

#include "net/address.h"

/* No HTTP request starts with it. As the first of two such bytes it also reads as AF_UNSPEC. */
enum { DIVERTED_MARK = 0 };

struct diverted {
    uint16_t mark;
    uint16_t port; /* or 0, and then each side sends only struct name_message */

    /* If not 0, the gateway's first byte is the errno for connect(). It is 0 as well if the rules
     * allow the connection, and the host has not answered in so many milliseconds. */
    uint32_t patience;
    struct in6_addr ip;
};

/* They lie in 198.18.0.0/15, which is set aside for benchmarks (RFC 2544), and so is never routed.
 */
enum { MADE_UP_COUNT = (1 << 17) - 2 };
struct in6_addr made_up_address(size_t number);

/* MADE_UP_COUNT or more for any other address. */
size_t made_up_number(const struct in6_addr *ip);

/* A DNS query or its answer, with the client's address. */
struct name_message {
    struct sockaddr_in client;
    uint32_t length; /* 0 if there is nothing to send */
    unsigned char data[512];
};

/* For the name server's socket. The first returns -1 with errno. */
int name_message_receive(int socket, struct name_message *message);
void name_message_send(int socket, const struct name_message *message);
