/* The cap on processes and threads, where no cgroup keeps it. */
#pragma once

#include "core/jail/identity.h"

/* Whether RLIMIT_NPROC will do. It does not bind root's uid, and counts each uid apart. */
static inline bool tasks_fit_rlimit(const struct identity *identity)
{
    return !identity_keeps_root(identity) && !identity->many_ids;
}

/* In init: allows `count` tasks besides itself. `proc` is the sandbox's procfs, still
 * writable. Returns whether the cap holds for the whole sandbox. */
bool tasks_limit(uint64_t count, const struct identity *identity, int proc);
