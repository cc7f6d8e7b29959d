#include "cmd/image/key-set.h"

#include <stdlib.h>

#include "base/memory.h"

enum { FIRST_ROOM = 1024 };

static uint64_t *slot_for(const struct key_set *set, uint64_t key)
{
    size_t at = (key * UINT64_C(0x9e3779b97f4a7c15) >> 32) % set->room;

    while (set->slots[at] && set->slots[at] != key)
        at = (at + 1) % set->room;
    return &set->slots[at];
}

static void grow(struct key_set *set)
{
    AUTO(key_set_free) struct key_set old = *set;

    set->room = old.room ? 2 * old.room : FIRST_ROOM;
    set->slots = xcalloc(set->room, sizeof(*set->slots));
    for (size_t i = 0; i < old.room; i++)
        if (old.slots[i])
            *slot_for(set, old.slots[i]) = old.slots[i];
}

void key_set_add(struct key_set *set, uint64_t key)
{
    if (set->count >= set->room / 4 * 3)
        grow(set);
    *slot_for(set, key) = key;
    set->count++;
}

bool key_set_has(const struct key_set *set, uint64_t key)
{
    return set->room && *slot_for(set, key);
}

void key_set_free(struct key_set *set)
{
    free(set->slots);
    *set = (struct key_set){0};
}
