/* The sandbox's own network: a loopback interface and nothing else.
 *
 * A network namespace takes the kernel longer to make than all the others together, so a
 * helper process makes it while init builds the view. */
#pragma once

#include <sys/types.h>

#include "base/error.h"

struct network_maker {
    pid_t helper; /* or -1 */
    int handle;   /* a socket in the new namespace, or -1 */
    char stack[8192] __attribute__((aligned(16)));
};

/* In init, with the capabilities of its user namespace. */
void network_begin(struct network_maker *maker);

/* Waits for the helper and enters the namespace, or makes one now if the helper could not.
 * `settings` is a writable /proc/sys. */
int network_enter(struct network_maker *maker, int settings, struct error *error);
