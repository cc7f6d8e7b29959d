/* Confinement for a child that only parses untrusted input. It needs no namespaces, since the child
 * can make no system call that names a file, a process or an address. */
#pragma once

#include <stddef.h>

#include "base/error.h"

/* Closes all descriptors but the `count` in `kept`, and wipes the environment. From then on the
 * process can only read and write those descriptors, allocate memory, and exit. */
int parser_jail_enter(const int *kept, size_t count, struct error *error);
