/* Timing the available tiers on this host. */
#pragma once

#include "base/json-write.h"
#include "cmd/check/survey.h"

enum metric { METRIC_STARTUP, METRIC_COMPUTE, METRIC_FILES, METRIC_COUNT };

enum { COMPUTE_MILLIONS = 20 };

struct timing {
    bool measured;
    usec_t times[METRIC_COUNT]; /* medians, and never 0 */
    struct error error;         /* why it was not measured */
};

struct measurement {
    struct timing tiers[TIER_COUNT];
    bool emulated; /* the vm tier */
};

/* Does one run at a time, so that runs do not slow each other. Returns how many tiers it timed. */
size_t measure(struct measurement *measurement, const struct bench *bench,
               const struct survey *survey);

/* chart.c: a bar chart for each metric, and the JSON member "measurements". */
void measurement_draw(FILE *out, const struct measurement *measurement);
void measurement_put(struct json_writer *json, const struct measurement *measurement);

/* Writes the charts or the JSON document as the whole output. */
void measurement_write(FILE *out, const struct measurement *measurement, bool json);

/* Such as "9.7 ms". */
char *format_time(usec_t time);
