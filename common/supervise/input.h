/* Carrying a descriptor of the caller's to the program through a pipe of ours.
 *
 * Input is lent, not taken: it is copied without being consumed, and consumed only when the
 * program has read it. What the program leaves is still there for the caller's next command.
 * The pipe sends us SIGIO whenever the program reads. */
#pragma once

#include <poll.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

struct input {
    int from;
    int to;      /* non-blocking and owned; -1 once the relay has ended */
    mode_t type; /* of `from` */
    int sink;    /* /dev/null, once it is needed */
    size_t lent;
    uint64_t moved;
    int failure; /* the errno of a failed read */

    /* A loan only works for a pipe's sole reader. Its first bytes tell whether we still are. */
    int probe[2];
    char mark[64];
    size_t mark_length;
    bool contested;
};

#define INPUT_CLOSED ((struct input){.to = -1, .sink = -1, .probe = {-1, -1}})

int input_open(struct input *input, int from, int to);

/* Consumes what the program has read, and ends the relay. */
void input_close(struct input *input);

/* What to wait for: two entries. */
void input_watch(const struct input *input, struct pollfd events[2]);

/* Given the results of that wait, and whether SIGIO came. */
void input_step(struct input *input, const struct pollfd events[2], bool was_read);
