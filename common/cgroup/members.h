/* The processes of a cgroup and of those beneath it, on v2 or in v1's freezer. */
#pragma once

#include <stdbool.h>

#include "base/error.h"
#include "base/strings.h"

/* The members' pids. The list is empty if the cgroup has been removed. */
struct strings members_list(const char *folder);

/* Never signals a process that has reused a member's pid. SIGKILL also thaws the cgroup. */
void members_signal(const char *folder, int signal);

/* Returns once all members are frozen, or thawed. */
int members_freeze(const char *folder, bool frozen, struct error *error);
bool members_frozen(const char *folder);
