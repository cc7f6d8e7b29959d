/* Processes that read one pipe or socket take turns, by POSIX locks on the descriptor itself.
 *
 * A descriptor for reading can take only shared locks. So a process takes one, and then looks
 * whether another holds it too; if two do that at once, both give up. A second lock says that a
 * process waits. No event tells of a lock, so each side has to look again from time to time.
 *
 * Closing any descriptor of the pipe drops both locks. */
#pragma once

#include <stdbool.h>

#include "base/clock.h"

/* Returns false if another process has the turn. Where locks do not work, everyone has it. */
bool turn_take(int fd);
void turn_release(int fd);

/* Tells the others whether this process waits for the turn. */
void turn_ask(int fd, bool waits);

/* Whether another process waits. */
bool turn_is_wanted(int fd);

/* When to look again. The longer nothing has happened `since`, the later that is. */
usec_t turn_next_poll(usec_t since);
