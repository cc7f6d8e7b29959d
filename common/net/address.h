/* IP addresses. An IPv4 address is kept in its mapped IPv6 form, so each has one spelling. */
#pragma once

#include <netinet/in.h>
#include <stdbool.h>
#include <stdint.h>

#include "base/tcp.h"

struct in6_addr ip_mapped(struct in_addr four);

/* Takes only a dotted quad, or IPv6 without brackets or a zone. */
bool ip_parse(const char *text, struct in6_addr *ip);
void ip_format(const struct in6_addr *ip, char text[INET6_ADDRSTRLEN]);

/* Returns false if the `length` bytes at `address` hold no IP address. */
bool ip_of(const union address *address, size_t length, struct in6_addr *ip, uint16_t *port);

/* Whether the first `bits` are the same. An IPv4 address starts at bit 96. */
bool ip_has_prefix(const struct in6_addr *ip, const struct in6_addr *prefix, unsigned bits);

/* The unspecified address counts: connect() takes it for the loopback. */
bool ip_is_loopback(const struct in6_addr *ip);

/* Whether it can name one machine: it is not multicast, broadcast or unspecified. */
bool ip_is_unicast(const struct in6_addr *ip);

/* Gives the IPv4 address that a NAT64 or 6to4 address leads to. Returns false for any other. */
bool ip_unwrap(const struct in6_addr *ip, struct in6_addr *inner);

/* Not loopback, private, link-local, multicast or otherwise reserved, nor a tunnel to such. */
bool ip_is_public(const struct in6_addr *ip);

bool address_is_loopback(const union address *address, size_t length);
