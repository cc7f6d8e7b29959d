/* One cgroup for each sandbox, on v2, v1 or a mix of them, always beneath the caller's own or in a
 * scope asked of systemd.
 *
 * The supervisor calls cgroup_plan(), stores cgroup_paths() in the state record so that they can be
 * removed after a crash, and only then calls cgroup_create(). Every function after cgroup_plan()
 * takes NULL for "no cgroup". */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/strings.h"
#include "core/jail/cgroups.h"

enum cgroup_limit { CGROUP_MEMORY, CGROUP_CPUS, CGROUP_PIDS, CGROUP_IO, CGROUP_LIMIT_COUNT };

struct cgroup_request {
    const char *id; /* folders are named sbx-ID */

    /* Bytes with swap included, thousandths of a CPU, tasks, and bytes a second each
     * way on each disk. 0: not wanted. */
    uint64_t limits[CGROUP_LIMIT_COUNT];

    bool accounting; /* measure CPU time and peak memory too, where that is possible */

    /* If need be, ask systemd for a scope, or move processes into a leaf (leaf.h). Without this,
     * only a cgroup that can already have children is used. */
    bool insist;
};

struct cgroup_usage {
    bool has_cpu, has_peak_memory;
    usec_t cpu;
    uint64_t peak_memory;
};

struct cgroup;

/* Chooses the parent cgroups. Never fails: cgroup_enforces() reports a limit that cannot be set. An
 * empty request gives NULL. With `insist`, the caller may be moved to another cgroup. */
struct cgroup *cgroup_plan(const struct cgroup_request *request);

/* The absolute paths of the folders that cgroup_create() will make. */
const struct strings *cgroup_paths(const struct cgroup *cgroup);

/* Makes the folders and sets the limits, as far as it can. */
void cgroup_create(struct cgroup *cgroup);

/* Whether a requested limit is in force. If not, `why` gets the cause and the remedy; pass NULL to
 * skip the system calls that work them out. */
bool cgroup_enforces(const struct cgroup *cgroup, enum cgroup_limit limit, struct error *why);

/* The path of the v2 folder, or NULL. */
const char *cgroup_unified_path(const struct cgroup *cgroup);

/* What a jail needs to join the cgroup, after cgroup_create(). */
struct jail_cgroups cgroup_for_jail(const struct cgroup *cgroup);

/* A descriptor to poll for `*events`, which signal a possible OOM kill; or -1. */
int cgroup_oom_fd(const struct cgroup *cgroup, short *events);

/* Whether the sandbox has run out of memory. It clears the event, and once true stays so. */
bool cgroup_out_of_memory(struct cgroup *cgroup);

struct cgroup_usage cgroup_measure(const struct cgroup *cgroup);

/* Whether cgroup_create() has made the folder at `index` in cgroup_paths(). */
bool cgroup_is_made(const struct cgroup *cgroup, size_t index);

/* Removes the folders, once every process has been reaped, and frees `cgroup`. Returns whether
 * all of them are gone. */
bool cgroup_destroy(struct cgroup *cgroup);

/* Removes a folder that a crashed run left, waiting briefly for its dying processes.
 * Refuses a path that is not a cgroup named sbx-ID. Returns whether it is gone. */
bool cgroup_remove_stale(const char *path, const char *id);
