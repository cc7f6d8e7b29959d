#include "cmd/check/measure.h"

#include <stdlib.h>
#include <sys/param.h>

#include "base/path.h"

enum { STARTUP_RUNS = 7, WORK_RUNS = 3 };

/* The probe times its own work, so that the start is not counted twice. */
static int time_work(const struct bench *bench, struct trial *trial, usec_t *time,
                     struct error *error)
{
    char *end;

    if (trial_run(bench, trial, error) < 0)
        return -1;
    *time = strtoull(trial->capture.output, &end, 10);
    if (trial->refused || end == trial->capture.output)
        return fail(error, "the test program gave no time for '%s'", trial->verb);
    return 0;
}

static int time_once(const struct bench *bench, enum tier tier, enum metric metric, usec_t *time,
                     struct error *error)
{
    AUTO(trial_free) struct trial trial = {.tier = tier};
    AUTO_FREE char *count = xasprintf("%d000000", COMPUTE_MILLIONS);
    AUTO_FREE char *folder = path_join(bench->scratch.path, "data");
    AUTO_FREE char *file = path_join(folder, "file");

    if (metric == METRIC_STARTUP) {
        int result = trial_greet(bench, &trial, error);

        *time = trial.capture.wall;
        return result;
    }
    trial.verb = metric == METRIC_COMPUTE ? "compute" : "files";
    trial.argument = metric == METRIC_COMPUTE ? count : file;
    trial_grant(&trial, "--ro", folder);
    return time_work(bench, &trial, time, error);
}

static int compare_durations(const void *a, const void *b)
{
    usec_t first = *(const usec_t *)a, second = *(const usec_t *)b;

    return (first > second) - (first < second);
}

static int time_tier(const struct bench *bench, enum tier tier, struct timing *timing)
{
    usec_t times[MAX(STARTUP_RUNS, WORK_RUNS)];

    /* A warm-up run, which makes the VM's template and compiles the module. */
    if (time_once(bench, tier, METRIC_STARTUP, times, &timing->error) < 0)
        return -1;
    for (enum metric metric = 0; metric < METRIC_COUNT; metric++) {
        size_t runs = metric == METRIC_STARTUP ? STARTUP_RUNS : WORK_RUNS;

        for (size_t i = 0; i < runs; i++)
            if (time_once(bench, tier, metric, &times[i], &timing->error) < 0)
                return -1;
        qsort(times, runs, sizeof(*times), compare_durations);
        timing->times[metric] = MAX(times[runs / 2], 1);
    }
    return 0;
}

size_t measure(struct measurement *measurement, const struct bench *bench,
               const struct survey *survey)
{
    struct error error;
    bool ready = scratch_write(&bench->scratch, "data/file", "a few bytes\n", &error) == 0;
    size_t count = 0;

    measurement->emulated = survey_emulates(survey);
    for (enum tier tier = 0; tier < TIER_COUNT; tier++) {
        struct timing *timing = &measurement->tiers[tier];

        timing->error = ready ? survey->subjects[tier].error : error;
        timing->measured =
            ready && survey->subjects[tier].available && time_tier(bench, tier, timing) == 0;
        count += timing->measured;
    }
    return count;
}
