/* Setting up a network interface, for IPv4. These return -1 with errno. */
#pragma once

struct interface {
    const char *name, *address, *netmask, *gateway;
};

/* Gives it its address, brings it up, and routes all through it. `handle` is an IPv4 socket. */
int interface_start(int handle, const struct interface *interface);

/* Makes connections to a network fail at once. */
int interface_reject(int handle, const char *network, const char *netmask);

int interface_start_loopback(void);
