/* Running the hooks of a config. */
#pragma once

#include "cmd/oci/container.h"
#include "core/seccomp/filter.h"

/* Runs the hooks of one stage in order, under `filter` unless that is NULL. Poststart and poststop
 * hooks all run even if one fails; other stages stop at the first failure. */
int hooks_run(const struct container *container, enum hook_stage stage,
              const struct sock_fprog *filter, struct error *error);

/* Whether the container's process has to wait for prestart or createRuntime hooks. */
bool hooks_wanted_outside(const struct config *config);
