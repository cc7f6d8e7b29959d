/* passt could forward queries too, but only to a name server of the same version of IP, and only if
 * the host has a default route for that version. */
#include <resolv.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <unistd.h>

#include "gateway.h"
#include "nat.h"

enum { MOST_LOOKUPS = 512 };

struct lookup {
    int tap;
    size_t length;
    unsigned char frame[LONGEST_PACKET], answer[LONGEST_UDP_ANSWER], reply[LONGEST_PACKET];
};

static atomic_int under_way;

/* Returns the length of the answer, which says SERVFAIL if no name server gave one. */
static size_t ask_name_servers(const struct packet *query, unsigned char *answer)
{
    struct __res_state resolver = {0};
    HEADER header;
    int length = -1;

    if (res_ninit(&resolver) == 0) {
        length =
            res_nsend(&resolver, query->data, (int)query->data_length, answer, LONGEST_UDP_ANSWER);
        res_nclose(&resolver);
    }
    if (length >= NS_HFIXEDSZ && length <= LONGEST_UDP_ANSWER)
        return (size_t)length;
    memcpy(&header, query->data, sizeof(header));
    header.qr = header.ra = 1;
    header.rcode = ns_r_servfail;
    memcpy(answer, query->data, query->data_length);
    memcpy(answer, &header, sizeof(header));
    return query->data_length;
}

static void *look_up(void *argument)
{
    AUTO_FREE struct lookup *lookup = argument;
    struct packet query;

    if (packet_parse(lookup->frame, lookup->length, &query)) {
        memcpy(lookup->answer, query.data, query.data_length);
        size_t length = names_answer(lookup->answer, query.data_length)
                            ?: ask_name_servers(&query, lookup->answer);

        (void)!write(lookup->tap, lookup->reply,
                     packet_answer(&query, lookup->answer, length, lookup->reply));
    }
    under_way--;
    return NULL;
}

void nat_look_up(const struct packet *query, int tap)
{
    if (under_way >= MOST_LOOKUPS)
        return;
    struct lookup *lookup = xcalloc(1, sizeof(*lookup));

    lookup->tap = tap;
    lookup->length = query->length;
    memcpy(lookup->frame, query->frame, query->length);
    under_way++;
    if (thread_start(look_up, lookup) == 0)
        return;
    under_way--;
    free(lookup);
}
