/* How the supervisor starts the gateway: the program in cmd/libexec/gateway/.
 *
 * Its environment names the caller's proxies. On GATEWAY_FD_CONTROL it gets orders, and sends the
 * events of base/denial-event.h. At end-of-file on that socket, the gateway delivers what the
 * sandbox has sent, and exits. */
#pragma once

#include <stdint.h>

#include "base/clock.h"

enum { GATEWAY_FD_CONTROL = 3, GATEWAY_FD_FORWARD_SOCKET };

/* Its only argument, for --net nat. */
#define GATEWAY_HAS_NAT "nat"

/* How long that delivery may take. */
#define GATEWAY_GRACE (2 * SECOND)

/* Each comes with one or two descriptors. The last three kinds come before any of the others. */
enum order_kind {
    ORDER_PROXY,   /* a listener in the sandbox's network */
    ORDER_PUBLISH, /* a listener in the host's network */
    ORDER_NAMES,   /* the name server's socket in the sandbox's network */
    ORDER_NAT,     /* the sandbox's tap device, and a socket to passt */
    ORDER_TRAFFIC, /* the file of net/traffic.h */
    ORDER_SECRETS, /* the two files of net/secret.h */
    ORDER_RULES,   /* a file for rules_read(); perhaps a socket, which gets a byte once they hold */
};

enum { ORDER_FDS = 2 };

struct gateway_order {
    enum order_kind kind;
    uint16_t port; /* for ORDER_PUBLISH: the port in the sandbox */
};

/* GATEWAY_FD_FORWARD_SOCKET leads to the sandbox's init. To forward a published port, the gateway
 * sends the port's number as a uint16_t. Init answers with one byte, and with a connection to that
 * port if something listens there. */
