/* A project's policy file: .sbx.json in the current folder or above it.
 *
 * It comes with the code that is to be confined, so it is not even parsed until the user has
 * trusted those bytes at that path (trust.h). */
#pragma once

#include "policy/file.h"
#include "policy/inputs.h"
#include "tier/tier.h"

#define PROJECT_FILE ".sbx.json"

struct project {
    struct policy_file file;   /* its `root` is NULL if there is no file to use */
    struct policy_inputs self; /* one item, with the file's bytes */
    struct policy_inputs inputs;
    struct json *record;
};

/* Reads the nearest trusted file, if there is one, and sets `tier` if it names one. Each file that
 * is ignored on the way adds a line to `notes`. That leaves out the files in `named`, which the
 * caller applies anyway. */
int project_find(struct project *project, const struct strings *named, enum tier *tier,
                 struct strings *notes, struct error *error);

/* Reads the nearest file for project_trust(), and fails if there is none that can be trusted. */
int project_find_nearest(struct project *project, enum tier *tier, struct error *error);

/* Checks the file against the options of `tier`, and records the trust. `lines` gets what the user
 * must then be shown. */
int project_trust(struct project *project, enum tier tier, struct strings *lines,
                  struct error *error);

/* Applies the file to a policy that holds only defaults. Fails if one of its inputs has changed.
 * To ignore the file then would let a sandbox rid later runs of the file's restrictions. */
int project_apply(struct project *project, enum tier tier, struct policy *policy,
                  struct error *error);

/* For a policy that is about to be run: if its seccomp profile is the project's, puts a copy of
 * the bytes that were checked in its place. */
int project_pin_profile(const struct project *project, struct policy *policy, struct error *error);

void project_free(struct project *project);
