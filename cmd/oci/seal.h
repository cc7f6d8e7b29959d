/* Protects the sbx-oci binary. A container could make its process execute /proc/self/exe, and then
 * open that for writing. */
#pragma once

#include "base/error.h"

/* Returns once the running binary cannot be written to. If need be, it first executes a read-only
 * copy of itself, with the same `argv`. */
int seal_program(char **argv, struct error *error);
