/* A container's cgroups: one in each hierarchy. Unlike a sandbox's, they are at a path that the
 * caller chooses, and outlive the process that makes them. */
#pragma once

#include "cgroup/place.h"

/* In the order of the choices of --cgroup-manager. */
enum cgroup_manager { MANAGER_CGROUPFS, MANAGER_SYSTEMD, MANAGER_DISABLED };

struct groups {
    struct hierarchies all; /* each place's folder is the container's */
    bool scoped;            /* each is inside a systemd scope */
    bool optional;          /* skip those that the caller may not make */
};

/* Chooses the folders for a cgroupsPath, which may be NULL. `limited` says that there are limits
 * to set: on v2 the caller may then be moved, as by cgroup_plan(). */
int groups_plan(struct groups *groups, const char *path, const char *id, bool limited,
                struct error *error);

/* Instead of groups_plan(): has systemd put `pid` in the scope "SLICE:PREFIX:NAME". */
int groups_plan_scope(struct groups *groups, const char *path, const char *id, pid_t pid,
                      struct error *error);

/* An existing cgroup keeps its limits, but must have no processes and not be frozen. Returns
 * whether any of the cgroups exists, or -1. */
int groups_check_free(const struct groups *groups, struct error *error);

/* Makes the folders. */
int groups_make(struct groups *groups, struct error *error);

/* Moves a process into the cgroups. 0 means the caller, which must have one thread. With
 * `cloned_into`, the process is in the v2 cgroup already. */
int groups_join(const struct groups *groups, pid_t pid, bool cloned_into, struct error *error);

/* The v1 cgroup with that controller, or else the v2 one, or NULL. With NULL, the v2 one. */
const struct cgroup_place *groups_find(const struct groups *groups, const char *controller);

/* The folder for cgroup/members.h, or NULL. */
const char *groups_freezer(const struct groups *groups);

/* Enables a controller for the v2 cgroup, if possible. */
void groups_enable(const struct groups *groups, const char *controller);

/* On a host with only v2, enables the controllers whose statistics engines read. */
void groups_enable_usual(const struct groups *groups);

/* Removes the folders and those beneath them, waiting briefly for dying processes. */
int groups_remove(const struct groups *groups, struct error *error);
