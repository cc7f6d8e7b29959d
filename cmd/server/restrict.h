/* A policy beneath the ceiling. */
#pragma once

#include "cmd/server/broker.h"

/* It shares with the ceiling all but the lists that restricted_free() frees. */
void restricted_free(union any_policy *restricted);

/* Applies the arguments that describe a sandbox, for a run on `tier` or on the one that they
 * name. `restricted` must be freed even after a failure. */
int restrict_policy(const struct call *call, enum tier tier, union any_policy *restricted,
                    struct error *error);
