/* Why a host refuses what the jail needs, and what its owner can do. */
#pragma once

#include "base/error.h"

/* Adds the cause and the remedy to an error from making or first using a user namespace.
 * Returns -1. */
int remedy_namespaces(struct error *error);

/* The same for a refusal to mount a new procfs. */
int remedy_masked_proc(struct error *error);
