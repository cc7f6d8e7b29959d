/* Sharing the jobserver of a calling make with the program.
 *
 * A jobserver is a pipe with a byte, a token, for each job that may start. A client reads one
 * before it starts a job, and writes it back afterwards. A program that held that pipe could lose
 * tokens, make new ones, or talk to another sandbox. So it gets two pipes of ours, as extra
 * streams:
 *
 *   make's pipe or FIFO <--> relay process --> offers  --> program
 *                                          <-- returns <--
 *
 * The relay gives make back exactly the tokens that it took. It is a process of its own, so that it
 * does so even if the runner is killed.
 *
 * Nothing shows that the program is waiting for a token. So the relay offers one for a moment, and
 * if that is not read, leaves it to make's other jobs for a while. */
#pragma once

#include "core/jail/jail.h"

/* Adds MAKEFLAGS and MAKELEVEL to the plan's environment, unless it has them. If those flags name
 * the caller's jobserver, adds the two streams and sets `child` to the relay. Every signal must be
 * blocked. */
int jobserver_start(pid_t *child, struct jail_plan *plan, struct error *error);

/* Returns when make has all its tokens again. Does nothing if `child` is 0, as it is afterwards. */
void jobserver_stop(pid_t *child);
