/* The processes of a cgroup and of those beneath it, on v2 or in v1's freezer. */
#pragma once

#include <stdbool.h>

#include "base/error.h"
#include "base/strings.h"

/* Their numbers. A cgroup that has gone has none. */
struct strings members_list(const char *folder);

/* Never hits a process that has reused a member's number. KILL also thaws them. */
void members_signal(const char *folder, int signal);

/* Returns once they are all frozen, or thawed. */
int members_freeze(const char *folder, bool frozen, struct error *error);
bool members_frozen(const char *folder);
