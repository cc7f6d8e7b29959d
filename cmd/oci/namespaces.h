/* Starting a process in a container's namespaces. */
#pragma once

#include "cmd/oci/config.h"

/* Whether the caller is root of the first user namespace. */
bool is_host_root(void);

/* fork(), with CLONE_* `flags`, into the v2 cgroup `folder` unless that is NULL. */
pid_t fork_into(uint64_t flags, const char *folder);

/* Opens those that the config gives by path. One that is the caller's own is left at -1, and
 * taken out of `config->joined`. */
int namespaces_open(struct config *config, int fds[NAMESPACE_KINDS], struct error *error);

/* Joins and closes them. */
int namespaces_join(int fds[NAMESPACE_KINDS], struct error *error);

/* Joins those of a process that the config names, and that are not the caller's. */
int namespaces_follow(const struct config *config, pid_t pid, int pidfd, struct error *error);

/* For a child in a new user namespace. */
int namespaces_map_ids(const struct config *config, pid_t pid, struct error *error);

/* In the container, as its root: the loopback, the names and the sysctls. */
int namespaces_configure(const struct config *config, struct error *error);
