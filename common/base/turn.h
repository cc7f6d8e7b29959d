/* Processes that read one pipe or socket take turns, by POSIX locks on the descriptor itself.
 *
 * A descriptor for reading can take only shared locks. So a process takes one, and then checks
 * whether another holds it too; if two do so at once, both give up. A second lock shows that a
 * process is waiting. Locks raise no event, so each side has to poll.
 *
 * Closing any descriptor of the pipe drops both locks. */
#pragma once

#include <stdbool.h>

#include "base/clock.h"

/* Returns false if another process has the turn. Where locks do not work, it always succeeds. */
bool turn_take(int fd);
void turn_release(int fd);

/* Shows the other processes whether this one is waiting for the turn. */
void turn_ask(int fd, bool waits);

/* Whether another process waits. */
bool turn_is_wanted(int fd);

/* When to poll the locks next. The delay grows with the time that has passed `since`. */
usec_t turn_next_poll(usec_t since);
