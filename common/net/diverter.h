/* Diverting connect() to the proxy's port (net/divert.h), in a process that gets seccomp's user
 * notifications for that call. It connects the caller's own socket, so no byte passes through it,
 * and it listens on no port that the program may want. It grants nothing: the program could make
 * the same connection itself. */
#pragma once

#include <linux/seccomp.h>

#include "net/address.h"

/* Has connections to this place diverted, where they would otherwise go their own way: on the
 * loopback, unless the sandbox itself listens there, and under --net nat. One thread may call this
 * while another diverts. Returns false if there are too many. */
bool diverter_add(const struct in6_addr *ip, uint16_t port);

struct diverted_place {
    struct in6_addr ip;
    uint16_t port;
};

/* The places that have been added, or NULL after the last. */
const struct diverted_place *diverter_place(size_t index);

/* `proc` is the path of the callers' /proc. Returns a descriptor to poll, or -1 with errno. Call
 * diverter_step() when that can be read. */
int diverter_start(int listener, const char *proc, bool has_nat);
void diverter_step(void);

/* Returns false if the call is not diverted, and so is still to be answered. */
bool diverter_take_call(const struct seccomp_notif *call);

/* The address that a connect() names, with a NUL after it. Returns its length, or 0. */
struct given_address {
    union address address;
    char end;
};
socklen_t connect_address(const struct seccomp_notif *call, struct given_address *given);

/* A copy of the caller's socket, if it is a stream of that family in our own network; or -1. */
int connect_socket(const struct seccomp_notif *call, const char *proc, sa_family_t family);

/* Whether something in this network would take a connection to the loopback address. */
bool listens_on(const union address *address, socklen_t length);
