/* The totals of what the gateway has let through. They lie in a file that it writes and the
 * supervisor reads, both by mmap(), so they are current at any moment. */
#pragma once

#include <stdatomic.h>

#include "net/endpoint.h"

enum { MOST_TRAFFIC_ENTRIES = 1000 };

struct traffic_entry {
    struct traffic_place {
        char host[LONGEST_HOST + 1];
        uint16_t port;
    } place;
    struct traffic_totals {
        _Atomic uint64_t count, sent, received;
    } totals;
};

struct traffic {
    _Atomic uint32_t count;                             /* raised once the entry has its place */
    _Atomic uint32_t truncated;                         /* not 0 if a place is missing */
    struct traffic_entry entries[MOST_TRAFFIC_ENTRIES]; /* in the order of first use */
};
