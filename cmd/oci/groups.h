/* A container's cgroups: one in each hierarchy. Unlike a sandbox's, they lie where the caller
 * says, and outlive the process that makes them. */
#pragma once

#include "cgroup/place.h"

/* In the order of the choices of --cgroup-manager. */
enum cgroup_manager { MANAGER_CGROUPFS, MANAGER_SYSTEMD, MANAGER_DISABLED };

struct groups {
    struct hierarchies all; /* each place's folder is the container's */
    bool scoped;            /* each lies in a scope of systemd's */
    bool optional;          /* one that the caller may not make is left out */
};

/* Chooses the folders for a cgroupsPath, which may be NULL. `limited` says that there are limits
 * to set: on v2 the caller may then be moved, as by cgroup_plan(). */
int groups_plan(struct groups *groups, const char *path, const char *id, bool limited,
                struct error *error);

/* In place of that: has systemd put `pid` in the scope that "SLICE:PREFIX:NAME" names. */
int groups_plan_scope(struct groups *groups, const char *path, const char *id, pid_t pid,
                      struct error *error);

/* A folder that is there already keeps its limits, but must have no processes and not be frozen.
 * Returns whether any is there. */
int groups_check_free(const struct groups *groups, struct error *error);

/* Makes the folders. */
int groups_make(struct groups *groups, struct error *error);

/* Moves a process in. With 0, it is the calling one, which must have one thread; and if it was
 * `cloned_into` the v2 cgroup, that is passed over. */
int groups_join(const struct groups *groups, pid_t pid, bool cloned_into, struct error *error);

/* The v1 cgroup with that controller, or else the v2 one, or NULL. With NULL, the v2 one. */
const struct cgroup_place *groups_find(const struct groups *groups, const char *controller);

/* The folder for cgroup/members.h, or NULL. */
const char *groups_freezer(const struct groups *groups);

/* Gives the v2 cgroup a controller, if it can be had. */
void groups_enable(const struct groups *groups, const char *controller);

/* The same for those whose counts engines read, on a host that has only v2. */
void groups_enable_usual(const struct groups *groups);

/* Removes the folders and those beneath them, waiting briefly for dying processes. */
int groups_remove(const struct groups *groups, struct error *error);
