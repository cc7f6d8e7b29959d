/* The decision guide, which sbx(7) gives in prose.
 *
 *   traits.c         what each tier is good for, and what rules it out
 *   advice.c         the ranking, and the command line
 *   advice-write.c   the text and the JSON document */
#pragma once

#include "cmd/check/measure.h"

enum trust { TRUST_TRUSTED, TRUST_UNTRUSTED, TRUST_HOSTILE };
enum workload { WORKLOAD_NATIVE, WORKLOAD_WASM, WORKLOAD_JS };
enum need { NEED_ROOT, NEED_KERNEL, NEED_NETWORK, NEED_LONG_LIFE, NEED_COUNT };
enum priority { PRIORITY_BALANCED, PRIORITY_STARTUP, PRIORITY_THROUGHPUT, PRIORITY_ISOLATION };

/* The `choices` of the options. */
const char *trust_name(size_t index);
const char *workload_name(size_t index);
const char *need_name(size_t index);
const char *priority_name(size_t index);

struct question {
    enum trust trust;
    enum workload workload;
    bool needs[NEED_COUNT];
    enum priority priority;
};

enum criterion { BY_ISOLATION, BY_STARTUP, BY_RUNTIME, BY_COMPATIBILITY, CRITERION_COUNT };

enum { BEST_GRADE = 5 };

struct candidate {
    enum tier tier;
    char *objection;             /* why it is ruled out, or NULL if it is suitable */
    int grades[CRITERION_COUNT]; /* from 1 to BEST_GRADE */
    int lead; /* how many tiers were measured to be slower at the question's priority */
    bool last_resort;
    struct strings reasons;
};

struct advice {
    struct question question;
    const struct measurement *measurement;   /* or NULL */
    struct candidate candidates[TIER_COUNT]; /* the suitable ones first, best first */
    size_t fit;

    /* For the best candidate, if any is suitable. */
    struct strings command; /* the runner and its options */
    const char *operand;    /* the placeholder for what follows them */
    struct strings cautions;
};

/* The subjects that the survey must cover. */
unsigned advice_subjects(const struct question *question);

/* Fills in a candidate whose tier is set. */
void candidate_assess(struct candidate *candidate, const struct question *question,
                      const struct survey *survey);

/* Fills in advice whose question and measurement are set. A command line is tried before it is
 * recommended, and a tier whose line fails is ruled out. */
void advise(struct advice *advice, const struct bench *bench, const struct survey *survey);

void advice_write(FILE *out, const struct advice *advice, bool json);
