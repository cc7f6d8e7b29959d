/* Trials: the probe of probe/probe.h, run in a real sandbox by the runner beside sbx-check. */
#pragma once

#include "base/subprocess.h"
#include "cmd/check/scratch.h"
#include "policy/policy.h"

/* What all trials share. */
struct bench {
    struct scratch scratch;
    char *self;        /* the path of sbx-check */
    usec_t time_limit; /* for one trial */
    bool was_in_leaf;
};

struct trial {
    enum tier tier;
    const char *verb, *argument;
    struct strings options; /* extra options for the runner */
    bool once;              /* the only run, so do not make a VM template */
    bool outside;           /* run the native probe without any sandbox */

    /* The results. */
    struct capture capture;
    bool refused;
    char mode[32]; /* the report's `accel` or `platform`, or "" */
};

/* Makes the scratch folder, and points SBX_CACHE_DIR into it. */
int bench_open(struct bench *bench, struct error *error);

/* Removes the scratch folder. On cgroup v2, setting a limit may have moved the processes of the
 * caller's cgroup into a leaf; this moves them back. */
void bench_close(struct bench *bench);

/* Adds an option, and its argument unless that is NULL. */
void trial_option(struct trial *trial, const char *option, const char *argument);

/* Adds --ro or --rw of a path. */
void trial_grant(struct trial *trial, const char *option, const char *path);

/* For AUTO(trial_free). */
void trial_free(struct trial *trial);

/* Fails unless the report says that the probe ran to its end on the requested tier. */
int trial_run(const struct bench *bench, struct trial *trial, struct error *error);

/* Runs the verb `hello`, and fails unless the answer is right. */
int trial_greet(const struct bench *bench, struct trial *trial, struct error *error);
