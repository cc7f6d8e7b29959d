#include <pthread.h>
#include <search.h>
#include <sys/mman.h>

#include "gateway.h"

static struct traffic *traffic;

int meter_start(int file)
{
    traffic = mmap(NULL, sizeof(*traffic), PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    return traffic == MAP_FAILED ? -1 : 0;
}

static int compare(const void *one, const void *other)
{
    const struct traffic_place *a = one, *b = other;

    return a->port - b->port ?: strcmp(a->host, b->host);
}

struct traffic_totals *meter_find(const struct endpoint *target)
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    static struct traffic_totals unread;
    static void *known;
    struct traffic_place place = {.port = target->port};
    struct traffic_entry *entry = NULL;

    memcpy(place.host, target->host, strlen(target->host));
    pthread_mutex_lock(&lock);
    struct traffic_entry **found = tfind(&place, &known, compare);

    if (found) {
        entry = *found;
    } else if (traffic->count < MOST_TRAFFIC_ENTRIES) {
        entry = &traffic->entries[traffic->count];
        entry->place = place;
        tsearch(entry, &known, compare);
        traffic->count++;
    } else {
        traffic->truncated = true;
    }
    pthread_mutex_unlock(&lock);
    return entry ? &entry->totals : &unread;
}
