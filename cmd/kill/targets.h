/* Signalling and ending a set of sandboxes, all at once. */
#pragma once

#include "state/sandbox.h"

struct target;

struct targets {
    const struct state *state;
    void (*complain)(const struct error *error); /* called for each sandbox that fails */

    /* May be NULL. Is called while a sandbox saves its changes, and with NULL after that. */
    void (*progress)(const struct sandbox *sandbox, uint64_t done, uint64_t total);

    bool failed;
    struct target *items;
    size_t count;
};

/* Adds a sandbox, which must outlive the set, unless it is there already. */
void targets_add(struct targets *targets, const struct sandbox *sandbox);
void targets_free(struct targets *targets);

/* Sends a signal to each program and returns. Signal 0 only checks that it could. */
void targets_signal(struct targets *targets, int signal);

/* Sends TERM to every process, KILL after `grace`, and returns when the supervisors
 * have ended. With no grace it starts at KILL. One that ends by itself is no failure.
 * One that is saving its changes gets as long as that takes, and fails if the save does. */
void targets_end(struct targets *targets, usec_t grace);

/* After that: removes what is kept of the detached ones. */
void targets_forget(struct targets *targets);

/* Calls `visit` for each, and complains of its failures. */
void targets_visit(struct targets *targets,
                   int (*visit)(const struct sandbox *sandbox, struct error *error));
