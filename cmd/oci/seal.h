/* A container can have its process execute /proc/self/exe, and then open that for writing. */
#pragma once

#include "base/error.h"

/* Returns once the running program is a copy that nobody can write to. It may execute that copy,
 * with the same `argv`, to get there. */
int seal_program(char **argv, struct error *error);
