/* What can be done to a container once it is there. Engines act on the words of some errors. */
#pragma once

#include "cmd/oci/container.h"

/* These two return 1 if only a hook has failed that is no reason to stop; `error` says which. */
int container_start(const struct container *container, struct error *error);
int container_delete(const struct container *container, bool force, struct error *error);

/* The same for a caller that has the lock, whatever the status. */
int container_destroy(const struct container *container, struct error *error);

int container_kill(const struct container *container, int signal, bool all, struct error *error);
int container_freeze(const struct container *container, bool frozen, struct error *error);

/* `object` is like a config's "resources". What it leaves out stays. */
int container_update(const struct container *container, const struct json *object,
                     struct error *error);

int container_members(const struct container *container, struct strings *pids, struct error *error);
