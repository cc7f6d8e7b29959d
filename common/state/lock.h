/* Lock files, private to state/. Each has three bytes that can be locked.
 *
 * The owner byte gives the right to unlink the file and what belongs to it. A
 * supervisor holds it throughout, and a sweeper while it clears up. The live byte is
 * only ever a supervisor's, so a sweeper is never taken for a sandbox. The third is held
 * while the sandbox is paused.
 *
 * Functions that return a descriptor give -1 with errno set on failure. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

#include "state/folder.h"

/* Makes a sandbox's lock file and locks the owner byte, but not yet the live byte. */
int lock_keep(const struct state *state, const char *file);

/* Locks the owner byte and the live byte of a name. EAGAIN: a live sandbox has the name. */
int lock_claim(const struct state *state, const char *file);

/* Becomes the owner of a file that has none, making it if it is missing. Never waits. */
int lock_adopt(const struct state *state, const char *file);

int lock_set_live(int lock, bool live);
int lock_set_paused(int lock, bool paused);
bool lock_is_paused(const struct state *state, const char *file);

/* The live holder's pid; 0 if it is outside the caller's PID namespace; -1 if there is none. */
pid_t lock_holder(const struct state *state, const char *file);
