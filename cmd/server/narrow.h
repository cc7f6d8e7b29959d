/* A policy beneath the ceiling. */
#pragma once

#include "cmd/server/broker.h"

/* It shares with the ceiling all but the lists that narrowed_free() frees. */
void narrowed_free(union any_policy *narrowed);

/* Applies the arguments that describe a sandbox, for a run on `tier` or on the one that they
 * name. `narrowed` must be freed even after a failure. */
int narrow(const struct call *call, enum tier tier, union any_policy *narrowed,
           struct error *error);
