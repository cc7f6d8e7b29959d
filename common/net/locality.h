/* Where an address lies as seen from this network namespace, by its addresses and routes. */
#pragma once

#include "net/address.h"

enum locality {
    LOCALITY_LOCAL,    /* not public, or the host's own, or on one of its links */
    LOCALITY_NO_ROUTE, /* also if the kernel could not be asked */
    LOCALITY_INTERNET,
};

/* Follows changes to the host's network as they happen, sends no packet, and is cheap enough to be
 * called for each one. Any thread may call it. */
enum locality locality_of(const struct in6_addr *ip);
