/* --net nat, in the gateway.
 *
 *   nat.c         frames between the tap device and passt
 *   nat-filter.c  which of them pass
 *   nat-names.c   name queries, which go to the host's name servers instead */
#pragma once

#include "base/clock.h"
#include "net/locality.h"
#include "net/packet.h"

/* nat.c */
int nat_start(int tap, int passt);
void nat_finish(usec_t deadline);

/* nat-filter.c */

enum nat_verdict {
    NAT_DROP,
    NAT_REFUSE, /* no rule would help */
    NAT_DENY,   /* it needs a rule */
    NAT_LOOK_UP,
    NAT_PASS,
};

/* What the filter asks about a destination. */
struct nat_questions {
    enum locality (*locate)(const struct in6_addr *ip);
    bool (*has_rule)(const struct in6_addr *ip, uint16_t port);
};

/* Judges a frame from the sandbox. `packet` is set unless the verdict is NAT_DROP. */
enum nat_verdict nat_judge(const unsigned char *frame, size_t length,
                           const struct nat_questions *questions, struct packet *packet);

/* nat-names.c */

enum { LONGEST_QUERY = 512 };

/* Starts a thread that writes the answer to `tap`. With too many under way, drops the query. */
void nat_look_up(const struct packet *query, int tap);
