/* The caller's terminal, and the relay to the sandbox's own.
 *
 * If the run has the terminal to itself, it is made raw at once and the sandbox's terminal does all
 * the work. In a pipeline or in the background another program may be using it, such as a pager.
 * Then it is left alone until the program asks: the program starts in the background of its own
 * terminal, where the kernel stops it at its first read. */
#pragma once

#include "base/clock.h"
#include "core/jail/jail.h"
#include "supervise/output.h"

enum { TERMINAL_EVENTS = 4 };

struct terminal {
    int outer; /* -1 if no stream is a terminal */
    int master;
    bool readable;
    bool shared; /* others write to it too, so it keeps its output processing */
    bool is_filtered;
    const struct jail_terminal *inner; /* as it was planned */
    struct output output;

    bool wanted;  /* the program is to have the keyboard */
    bool taken;   /* we are reading it */
    bool changed; /* and have made it raw */
    struct termios saved;
    usec_t next_poll; /* when to check again whether to take the keyboard */

    char typed[4096];
    size_t typed_length;
    bool interrupt_typed;
    bool suspend_typed; /* for the caller to clear */
    bool hung_up;       /* likewise */
};

/* Starts with the caller's terminal at `fd`. `alone` is whether it is both stdin and stdout. */
int terminal_open(struct terminal *terminal, int fd, bool alone, struct jail_terminal *inner,
                  struct error *error);

/* Starts relaying, once init has sent the master of the sandbox's terminal. */
void terminal_attach(struct terminal *terminal, int master, struct budget *budget);

void terminal_watch(const struct terminal *terminal, struct pollfd events[TERMINAL_EVENTS]);
void terminal_step(struct terminal *terminal, const struct pollfd events[TERMINAL_EVENTS]);

/* Takes the keyboard if it is wanted and we are in the foreground, or keeps trying. */
void terminal_take(struct terminal *terminal);

/* Gives the keyboard back, and restores the terminal's modes. */
void terminal_release(struct terminal *terminal);

void terminal_copy_size(const struct terminal *terminal);
void terminal_close(struct terminal *terminal);
