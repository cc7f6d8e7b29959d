/* Setting up a network interface, for IPv4. These return -1 with errno. */
#pragma once

struct interface {
    const char *name, *address, *netmask, *gateway;
};

/* Sets the address, brings the interface up and adds a default route. `handle` is AF_INET. */
int interface_start(int handle, const struct interface *interface);

/* Makes connections to a network fail at once. */
int interface_reject(int handle, const char *network, const char *netmask);

int interface_start_loopback(void);
