/* Setting up a network interface. These return -1 with errno. */
#pragma once

#include <stdbool.h>

struct interface {
    const char *name, *address, *netmask, *gateway;
    const char *address_six, *gateway_six; /* in one /64 */
    bool has_one_peer;                     /* which takes every frame, so no ARP or NDP is needed */
};

/* Sets the addresses, brings the interface up and adds default routes. `handle` is AF_INET. IPv6 is
 * left out if the kernel lacks it or has it turned off. */
int interface_start(int handle, const struct interface *interface);

int interface_start_loopback(void);
