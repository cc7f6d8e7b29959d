/* The self-test: whether each of a tier's security boundaries stops the probe, and whether the
 * probe gets through once it is allowed to. */
#pragma once

#include "cmd/check/survey.h"

enum { BOUNDARY_COUNT = 7 };

enum boundary_state {
    BOUNDARY_UNPROVEN, /* a trial failed, or the probe did not get through even when allowed to */
    BOUNDARY_HELD,
    BOUNDARY_BREACHED,
    BOUNDARY_NOT_APPLICABLE,
};

struct boundary_result {
    enum boundary_state state;
    struct error why; /* for all but BOUNDARY_HELD */
};

struct selftest {
    const struct survey *survey;
    unsigned tiers; /* the subjects that were asked for; only the available ones are tested */
    struct boundary_result boundaries[TIER_COUNT][BOUNDARY_COUNT];
};

/* The texts that describe a boundary. */
struct boundary_text {
    const char *name;    /* for JSON */
    const char *attempt; /* what the probe tries */
    const char *control; /* how the probe is let through */
};

const struct boundary_text *boundary_text(size_t boundary);

/* Tests the tiers in parallel. The result is never freed. */
struct selftest *selftest_run(const struct bench *bench, const struct survey *survey,
                              unsigned tiers);

static inline bool selftest_covers(const struct selftest *selftest, enum tier tier)
{
    return (selftest->tiers & TIER_SUBJECT(tier)) && selftest->survey->subjects[tier].available;
}

/* How many of the tested boundaries are in `state`. */
unsigned selftest_count(const struct selftest *selftest, enum boundary_state state);

/* Whether some boundary held, and none was breached or left unproven. */
bool selftest_passed(const struct selftest *selftest);

void selftest_write(FILE *out, const struct selftest *selftest, bool json);
