#include "policy/tiers.h"

#define ROW(constant, name, runner, options, is_native, ...) {name, is_native},

static const struct {
    const char *name;
    bool is_native;
} tiers[] = {TIERS(ROW)};

const char *tier_name(size_t tier)
{
    return tier < TIER_COUNT ? tiers[tier].name : NULL;
}

bool tier_is_native(enum tier tier)
{
    return tiers[tier].is_native;
}
