/* A hash set of nonzero numbers, at most 22 bytes each. A zeroed struct is the empty set. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct key_set {
    uint64_t *slots;
    size_t count, room;
};

void key_set_add(struct key_set *set, uint64_t key);
bool key_set_has(const struct key_set *set, uint64_t key);
void key_set_free(struct key_set *set);
