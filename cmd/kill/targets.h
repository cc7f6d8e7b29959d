/* Signalling and ending a set of sandboxes, all at once. */
#pragma once

#include "state/sandbox.h"

struct target;

struct targets {
    const struct state *state;
    void (*complain)(const struct error *error); /* called for each sandbox that fails */

    /* Called while a sandbox saves its changes, and then with a NULL sandbox. May be NULL. */
    void (*progress)(const struct sandbox *sandbox, uint64_t done, uint64_t total);

    bool failed;
    struct target *items;
    size_t count;
};

/* Adds a sandbox, which must outlive the set, unless it is there already. */
void targets_add(struct targets *targets, const struct sandbox *sandbox);
void targets_free(struct targets *targets);

/* Sends a signal to each program, without waiting. Signal 0 only checks that it can be sent. */
void targets_signal(struct targets *targets, int signal);

/* Sends TERM to every process, KILL after `grace`, and returns when the supervisors have ended.
 * With no grace it starts at KILL. A sandbox that ends by itself is no failure. A sandbox that is
 * saving its changes gets as long as that takes, and fails if the save does. */
void targets_end(struct targets *targets, usec_t grace);

/* After targets_end(): removes the logs and reports of the detached sandboxes. */
void targets_forget(struct targets *targets);

/* Calls `visit` for each sandbox, and passes its failures to `complain`. */
void targets_visit(struct targets *targets,
                   int (*visit)(const struct sandbox *sandbox, struct error *error));
