#include "supervise/connections.h"

#include <stdlib.h>
#include <sys/param.h>
#include <unistd.h>

#include "base/file.h"

/* Readers of JSON may not hold larger integers exactly. */
#define LARGEST_TOTAL ((UINT64_C(1) << 53) - 1)

void connections_free(struct connections *connections)
{
    free(connections->items);
    *connections = (struct connections){0};
}

static bool is_valid(const struct traffic_place *place)
{
    struct endpoint parsed;
    struct error ignored;

    return memchr(place->host, '\0', sizeof(place->host)) && place->port &&
           endpoint_parse(place->host, &parsed, &ignored) == 0 && streq(parsed.host, place->host);
}

static uint64_t clamp(uint64_t total)
{
    return MIN(total, LARGEST_TOTAL);
}

void connections_copy(struct connections *connections, const struct traffic *traffic)
{
    const size_t count = traffic ? traffic->count : 0;

    connections_free(connections);
    for (size_t i = 0; i < MIN(count, MOST_TRAFFIC_ENTRIES); i++) {
        const struct traffic_totals *totals = &traffic->entries[i].totals;
        const struct traffic_entry entry = {
            traffic->entries[i].place,
            {clamp(totals->count), clamp(totals->sent), clamp(totals->received)}};

        if (!is_valid(&entry.place))
            continue;
        connections->items = array_grow(connections->items, connections->count, sizeof(entry));
        connections->items[connections->count++] = entry;
    }
    connections->truncated = connections->count < count || (traffic && traffic->truncated);
}

static uint64_t growth(uint64_t total, uint64_t earlier)
{
    return total - MIN(total, earlier);
}

/* The list only ever grows at its end, so an entry keeps its index. */
void connections_write(const struct connections *connections, const struct connections *before,
                       int file)
{
    static const struct traffic_totals none;
    AUTO_FREE struct traffic *added = xcalloc(1, sizeof(*added));

    added->truncated = connections->truncated;
    for (size_t i = 0; i < connections->count; i++) {
        const struct traffic_totals *total = &connections->items[i].totals;
        const struct traffic_totals *earlier = i < before->count ? &before->items[i].totals : &none;
        const struct traffic_entry entry = {connections->items[i].place,
                                            {growth(total->count, earlier->count),
                                             growth(total->sent, earlier->sent),
                                             growth(total->received, earlier->received)}};

        if (entry.totals.count || entry.totals.sent || entry.totals.received)
            added->entries[added->count++] = entry;
    }
    write_all(file, added, (size_t)((char *)(added->entries + added->count) - (char *)added));
}

void connections_read(struct connections *connections, int file)
{
    AUTO_FREE struct traffic *traffic = xcalloc(1, sizeof(*traffic));

    traffic->truncated = read(file, traffic, sizeof(*traffic)) <= 0 || traffic->truncated;
    connections_copy(connections, traffic);
}
