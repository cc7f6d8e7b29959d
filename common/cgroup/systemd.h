/* Recognising systemd's cgroups, and asking it for a scope. Each `folder` is a v2 cgroup. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

#include "base/error.h"

bool systemd_runs(void);

/* Whether the folder is named like a unit, and so was made by systemd. */
bool systemd_made(const char *folder);

/* Whether the folder is that of a service. */
bool systemd_service(const char *folder);

/* Whether the folder belongs to a delegated unit, whose subtree systemd leaves alone. Not every
 * version marks the units that a user's manager delegates. */
bool systemd_delegated(const char *folder);

/* Whether the folder lies in the tree of a user's own systemd. */
bool systemd_user_tree(const char *folder);

/* Whether `folder`, one of the caller's ancestor cgroups, would contain its new scope too. */
bool systemd_encloses_scope(const char *folder);

/* Moves the calling process out of `folder` into a new delegated scope in the same slice, which
 * ends with its last process. Root asks the system's manager, and others their own. If the manager
 * is not running, `error->number` is ESRCH. */
int systemd_enter_scope(const char *unit, const char *folder, struct error *error);

struct scope {
    const char *unit, *slice;
    uid_t manager;  /* the user whose systemd is asked; 0 for the system's */
    pid_t pid;      /* 0 for the caller */
    bool boundless; /* without the cap on tasks that systemd gives a unit by default */
};

/* The same for any process and slice. */
int systemd_start_scope(const struct scope *scope, struct error *error);
