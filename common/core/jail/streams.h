/* The program's streams and its terminal, from init's side. */
#pragma once

#include "core/jail/jail.h"

struct stdio {
    int master, terminal; /* the two ends of the sandbox's terminal, or -1 */

    /* For a reopened file: the caller's descriptor, ours, and the offset at which both began. */
    struct reopened {
        int original, copy;
        off_t offset;
    } reopened[MOST_STREAMS];
};

/* In the supervisor: opens the id-mapped mounts that STREAM_REOPEN needs. */
void stdio_prepare(struct jail_plan *plan);

/* In init, while it sees the host's files: opens the other mounts. */
int stdio_open_sources(struct jail_plan *plan, struct error *error);

/* In init, inside the view and in a new session: puts the standard streams on 0, 1 and 2,
 * and the others in the launch's `extra`. */
int stdio_install(struct stdio *stdio, struct jail_plan *plan, struct error *error);

/* Once the program runs. Only it may hold the streams, or nobody would notice when it closes them.
 */
void stdio_close(const struct launch *launch);

/* Moves the caller's offset in each input file to where the program left off. */
void stdio_return_offsets(const struct stdio *stdio, const struct launch *launch);
