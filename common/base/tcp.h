/* Listening and connecting on TCP ports. An IPv4 address is given in its mapped IPv6 form. */
#pragma once

#include <netinet/in.h>
#include <stdint.h>
#include <sys/un.h>

union address {
    struct sockaddr any;
    struct sockaddr_in in;
    struct sockaddr_in6 in6;
    struct sockaddr_un local;
};

/* 127.0.0.1 */
struct in6_addr loopback_four(void);

/* Returns the length of `address`. */
socklen_t ip_to_address(const struct in6_addr *ip, uint16_t port, union address *address);

/* connect(), with a fourth argument that exempts it from the seccomp filter of a VM's guest. The
 * guest's init handles that filter's notifications, and would otherwise wait for itself. */
#define UNWATCHED_CONNECT 0x73627863
int connect_unwatched(int socket, const union address *address, socklen_t length);

/* These return a socket that does not block, or -1 with errno. */
int port_listen(const struct in6_addr *ip, uint16_t port);
int port_listen_on_loopback(uint16_t port);

/* The UDP socket of a sandbox's name server, which blocks; or -1 with errno. It also gives the
 * loopback that address, since getaddrinfo() takes a host with only 127.0.0.1 to have no IPv4. */
#define OWN_NAME_SERVER "127.0.0.53"
int name_server_open(void);

/* Tries 127.0.0.1 and then ::1. Waits only briefly, so the socket may still be connecting. */
int port_dial_loopback(uint16_t port);
