/* The totals that a gateway shares with its supervisor. */
#include <sys/param.h>

#include "../fuzz.h"
#include "supervise/connections.h"

static void run(const char *data, size_t size)
{
    AUTO_FREE struct traffic *traffic =
        memcpy(xcalloc(1, sizeof(*traffic)), data, MIN(size, sizeof(*traffic)));
    AUTO(connections_free) struct connections connections = {0};

    connections_copy(&connections, traffic);
    require(connections.count == traffic->count || connections.truncated);
    for (const struct traffic_entry *entry = connections.items;
         entry && entry < connections.items + connections.count; entry++)
        require(entry->place.port &&
                !entry->place
                     .host[strspn(entry->place.host, "abcdefghijklmnopqrstuvwxyz0123456789-_.:")]);
}

const struct target traffic_target = {.name = "traffic", .run = run};
