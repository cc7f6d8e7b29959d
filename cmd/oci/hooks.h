/* Running the hooks of a config. */
#pragma once

#include "cmd/oci/container.h"
#include "core/seccomp/filter.h"

/* Runs those of one stage in order, under `filter` unless that is NULL. After the start all are
 * run whatever becomes of each; before it, the first failure is the end. */
int hooks_run(const struct container *container, enum hook_stage stage,
              const struct sock_fprog *filter, struct error *error);

/* Whether the container's process has to wait for any that run outside. */
bool hooks_wanted_outside(const struct config *config);
