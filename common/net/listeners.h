/* How the supervisor starts the gateway: the program in cmd/libexec/gateway/.
 *
 * Its arguments are the rules of --allow-host, and its environment names the caller's proxies. On
 * GATEWAY_FD_CONTROL it gets a struct listener_config for each listener, and sends the events of
 * base/denial-event.h. At end-of-file on that socket, the gateway delivers what the sandbox has
 * sent, and exits. */
#pragma once

#include <stdint.h>

#include "base/clock.h"

enum { GATEWAY_FD_CONTROL = 3, GATEWAY_FD_FORWARD_SOCKET };

/* How long that delivery may take. */
#define GATEWAY_GRACE (2 * SECOND)

enum listener_kind {
    LISTENER_PROXY,   /* with a listener in the sandbox's network */
    LISTENER_PUBLISH, /* with a listener in the host's network */
    LISTENER_NAT,     /* with the sandbox's tap device, and a socket to passt */
};

struct listener_config {
    enum listener_kind kind;
    uint16_t port; /* for LISTENER_PUBLISH: the port in the sandbox */
};

/* GATEWAY_FD_FORWARD_SOCKET leads to the sandbox's init. To forward a published port, the gateway
 * sends the port's number as a uint16_t. Init answers with one byte, and with a connection to that
 * port if something listens there. */
