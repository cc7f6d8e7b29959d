/* Relaying an input descriptor of the caller's to the program through a pipe of ours.
 *
 * Input is peeked: it is copied without being consumed, and consumed only when the program has read
 * it. What the program leaves is still there for the caller's next command. The pipe sends us SIGIO
 * whenever the program reads.
 *
 * Runs that share a pipe or a socket would peek the same bytes, so they take turns
 * (base/turn.h). When another run waits, we take back what the program has not read, by reading
 * our own pipe. An engine that itself peeks at our pipe holds the turn on it meanwhile, so we
 * wait for that turn first. */
#pragma once

#include <poll.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#include "base/clock.h"

enum input_state {
    INPUT_IDLE,        /* until there is input to peek */
    INPUT_WAITING,     /* for the turn */
    INPUT_PEEKING,     /* with the turn */
    INPUT_TAKING_BACK, /* with the turn, and waiting for the turn on our own pipe */
    INPUT_YIELDING,    /* so that another can take the turn */
};

struct input {
    int from;
    int to;      /* non-blocking and owned; -1 once the relay has ended */
    mode_t type; /* of `from` */
    int sink;    /* /dev/null, once it is needed */
    size_t peeked;
    uint64_t moved;
    int failure; /* the errno of a failed read */

    enum input_state state;
    usec_t since;        /* when that state was entered */
    usec_t last_read;    /* when the program was last found to have read */
    usec_t next_poll;    /* of the locks */
    int timer;           /* a timerfd, if `from` is a pipe or a socket; else -1 */
    usec_t timer_set_to; /* or NEVER */
    int reader;          /* of our own pipe, while taking back */
    bool in_line;        /* the program has stopped within a line */
    unsigned extensions; /* of this turn, to let the program finish that line */

    /* A reader other than sbx takes no turns. It is detected by a change in a
     * pipe's first bytes. */
    int probe[2];
    char head[64];
    size_t head_length;
    bool contested;
};

#define INPUT_CLOSED                                                                               \
    ((struct input){.to = -1, .sink = -1, .timer = -1, .reader = -1, .probe = {-1, -1}})

int input_open(struct input *input, int from, int to);

/* Consumes what the program has read, and ends the relay. */
void input_close(struct input *input);

/* What to wait for: two entries. */
void input_watch(const struct input *input, struct pollfd events[2]);

/* Given the results of that wait, and whether SIGIO came. */
void input_step(struct input *input, const struct pollfd events[2], bool was_read);
