/* The self-test: whether a tier's walls hold against the probe, and whether the probe would have
 * got through without them. */
#pragma once

#include "cmd/check/survey.h"

enum { WALL_COUNT = 7 };

enum wall_state {
    WALL_UNPROVEN, /* a trial failed, or the probe did not get through even when allowed to */
    WALL_HELD,
    WALL_BREACHED,
    WALL_NOT_APPLICABLE,
};

struct wall_result {
    enum wall_state state;
    struct error why; /* for all but WALL_HELD */
};

struct selftest {
    const struct survey *survey;
    unsigned tiers; /* the subjects that were asked for; only the available ones are tested */
    struct wall_result walls[TIER_COUNT][WALL_COUNT];
};

/* The words for a wall. */
struct wall_text {
    const char *name;    /* for JSON */
    const char *attempt; /* what the probe tries */
    const char *control; /* how it is let through */
};

const struct wall_text *wall_text(size_t wall);

/* Tests the tiers side by side. The result is never freed. */
struct selftest *selftest_run(const struct bench *bench, const struct survey *survey,
                              unsigned tiers);

static inline bool selftest_covers(const struct selftest *selftest, enum tier tier)
{
    return (selftest->tiers & TIER_SUBJECT(tier)) && selftest->survey->subjects[tier].available;
}

/* How many of the walls that were tested are in that state. */
unsigned selftest_count(const struct selftest *selftest, enum wall_state state);

/* Whether some wall held, and none was breached or left unproven. */
bool selftest_passed(const struct selftest *selftest);

void selftest_write(FILE *out, const struct selftest *selftest, bool json);
