/* The kinds of network that a sandbox can have. */
#pragma once

enum network { NETWORK_NONE, NETWORK_HOST, NETWORK_NAT };

/* The sandbox's side of --net nat. The IPv4 addresses are set aside for a host's own translators
 * (RFC 7335), so they clash with no network that it could route to. The IPv6 ones are unique local
 * addresses. With these two kinds, getaddrinfo() puts a name's IPv4 addresses first. */
#define NAT_ADDRESS "192.0.0.2"
#define NAT_NETMASK "255.255.255.248"
#define NAT_GATEWAY "192.0.0.1"
#define NAT_NAME_SERVER "192.0.0.3"
#define NAT_ADDRESS_SIX "fd73:6278:9c41::2"
#define NAT_GATEWAY_SIX "fd73:6278:9c41::1"

/* Small enough for a frame to cross a Unix socket in one piece. Some versions of passt lose their
 * place in the stream after a partial frame, and would parse the program's data as frames. */
enum { NAT_MTU = 16000 };
