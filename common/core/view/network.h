/* The kinds of network that a sandbox can have. */
#pragma once

enum network { NETWORK_NONE, NETWORK_HOST, NETWORK_NAT };

/* The sandbox's side of --net nat. The addresses are link-local, so they clash with no network that
 * the host could route to. */
#define NAT_ADDRESS "169.254.1.2"
#define NAT_NETMASK "255.255.255.0"
#define NAT_GATEWAY "169.254.1.1"
#define NAT_NAME_SERVER "169.254.1.3"

/* Small enough for a frame to cross a Unix socket in one piece. Some versions of passt lose their
 * place in the stream after a partial frame, and would parse the program's data as frames. */
enum { NAT_MTU = 16000 };
