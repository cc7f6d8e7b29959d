/* Operations on an existing container. Podman and containerd match the text of some errors. */
#pragma once

#include "cmd/oci/container.h"

/* These two return 1, with `error` set, if only a poststart or poststop hook has failed. */
int container_start(const struct container *container, struct error *error);
int container_delete(const struct container *container, bool force, struct error *error);

/* Like container_delete() in any status, for a caller that holds the lock. */
int container_destroy(const struct container *container, struct error *error);

int container_kill(const struct container *container, int signal, bool all, struct error *error);
int container_freeze(const struct container *container, bool frozen, struct error *error);

/* `object` is like a config's "resources". Limits that it leaves out are unchanged. */
int container_update(const struct container *container, const struct json *object,
                     struct error *error);

int container_members(const struct container *container, struct strings *pids, struct error *error);
