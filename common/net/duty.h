/* How the supervisor starts the gateway: the program in gateway/ at the top of the tree.
 *
 * Its arguments are the rules of --allow-host, and its environment names the caller's proxies.
 * On GATEWAY_FD_CONTROL it gets its duties, and sends the notes of base/note.h. When that socket
 * reads as ended, it delivers what the sandbox has sent, and exits. */
#pragma once

#include <stdint.h>

#include "base/clock.h"

enum { GATEWAY_FD_CONTROL = 3, GATEWAY_FD_DOOR };

/* How long that delivery may take. */
#define GATEWAY_GRACE (2 * SECOND)

enum duty_kind {
    DUTY_PROXY,   /* with a listener in the sandbox's network */
    DUTY_PUBLISH, /* with a listener in the host's */
    DUTY_NAT,     /* with the sandbox's tap device, and a socket to passt */
};

struct duty {
    enum duty_kind kind;
    uint16_t port; /* for DUTY_PUBLISH: the sandbox's */
};

/* The door is a socket to the sandbox's init. The gateway knocks with a uint16_t, a port, and is
 * answered with one byte, and a connection to that port if something listens there. */
