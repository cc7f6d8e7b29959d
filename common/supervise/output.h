/* Relaying the program's output to a descriptor of the caller's, without ever blocking. */
#pragma once

#include <poll.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#include "base/escape-filter.h"
#include "state/journal.h"

/* What --max-output still allows, over all relays. */
struct budget {
    uint64_t left;
    bool exceeded;
};

enum { OUTPUT_TAIL = 8 << 10 };

struct output {
    int from; /* non-blocking and owned; -1 once the relay has ended */
    int to;
    mode_t type; /* of `to` */
    struct budget *budget;
    struct journal *log;          /* if not NULL, gets the output; `to` only names the stream */
    struct escape_filter *filter; /* owned; NULL if every byte is passed on */

    char *buffer;
    size_t start, end; /* the part of it that is still to be written */
    bool full;         /* `to` took no more at the last try */
    char *tail;        /* the last bytes that were copied, for hint.c; it outlives the relay */
    size_t tail_length;
    uint64_t moved;
    uint64_t last; /* draining stops when that many are moved; 0 until it begins */
    int failure;   /* the errno of a failed write, unless the reader just left */
};

void output_open(struct output *output, int from, int to, struct budget *budget);

/* For a `to` that is a terminal. */
void output_add_filter(struct output *output);

void output_close(struct output *output);

/* What to wait for: two entries. */
void output_watch(const struct output *output, struct pollfd events[2]);

/* Moves what it can, given the results of that wait. */
void output_step(struct output *output, const struct pollfd events[2]);

/* Once the sandbox has ended: moves what it can, and closes the relay when nothing is left. If a
 * writer may remain, `from` is moved to `unfinished`, unless that is NULL. */
void output_drain(struct output *output, int *unfinished);
