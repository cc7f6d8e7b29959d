/* FNV-1a, for where a collision does no harm. */
#pragma once

#include <stdint.h>

static inline uint64_t hash_text(uint64_t seed, const char *text)
{
    const uint64_t prime = UINT64_C(0x100000001b3);
    uint64_t hash = (UINT64_C(0xcbf29ce484222325) ^ seed) * prime * prime;

    for (; *text; text++)
        hash = (hash ^ (unsigned char)*text) * prime;
    return hash;
}
