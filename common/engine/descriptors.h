/* The caller's descriptors that a command line names, as a shell's <(...) and >(...) do.
 *
 * A name is /dev/fd/N or /proc/self/fd/N. It may be a whole word, or follow an option as in -fNAME,
 * --file=NAME, @NAME or file://NAME, or be one of a list. A word that holds a blank or a shell's
 * syntax names nothing: it may be an untrusted script, which must not be able to help itself to a
 * descriptor that the caller has left open by mistake. */
#pragma once

#include "base/error.h"
#include "core/jail/launch.h"

/* Two extra streams are left for make's jobserver. */
enum { MOST_NAMED_DESCRIPTORS = MOST_EXTRA - 2 };

/* `words` ends in NULL. */
bool descriptor_is_named(char *const *words, int fd);

/* Whether `fd` is above 2, and came from the caller. All of our own are close-on-exec. */
bool descriptor_is_inherited(int fd);

/* Adds an extra stream for each inherited descriptor that `words` name. Fails if they are too many.
 */
int descriptors_find(char *const *words, struct launch *launch, struct error *error);

/* Whether one of the launch's extra streams has this number. */
bool descriptor_is_passed(const struct launch *launch, int number);
