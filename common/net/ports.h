/* TCP ports: those that -p publishes, and the proxy's. */
#pragma once

#include "net/endpoint.h"

/* Where the sandbox finds the proxy of --allow-host, on its own loopback. */
enum { PROXY_PORT = 3128 };

/* The hosts that clients are not to use it for: it could not tell the sandbox's own ports from the
 * host's. */
#define NO_PROXY_HOSTS "localhost,127.0.0.1,::1"

enum { MOST_PUBLISHED = 64 };

struct published {
    struct endpoint outside; /* an address and a port */
    uint16_t inside;
};

struct published_ports {
    struct published *items; /* each outside port once */
    size_t count;
};

/* [ADDR:]PORT. The address is 127.0.0.1 unless it is given. */
int listening_place_parse(const char *text, struct endpoint *place, struct error *error);

/* [ADDR:]HOSTPORT:PORT, likewise. */
int published_parse(const char *text, struct published *published, struct error *error);
char *published_format(const struct published *published);

/* Whether something in this network namespace listens on `port`. Makes no connection. */
bool port_has_listener(uint16_t port);
