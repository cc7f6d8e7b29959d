/* A container on the gvisor, vm or wasm tier. Its process becomes that tier's runner, in the
 * container's cgroups and namespaces, with the container's mounts for the guest's root. */
#pragma once

#include "cmd/oci/container.h"
#include "cmd/oci/device-rules.h"
#include "cmd/oci/resources.h"

/* Refuses what the tier does not support, and puts the runner's command line in `words`. */
int handoff_plan(struct strings *words, const struct container *container,
                 const struct resources *resources, struct device_rules *devices,
                 struct error *error);

/* Called in the container's process, instead of changing its root and its ids. */
int handoff_prepare(const struct config *config, struct error *error);

/* Returns only if it fails. */
int handoff_execute(const struct strings *words, const struct config *config, struct error *error);
