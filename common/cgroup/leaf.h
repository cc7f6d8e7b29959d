/* A v2 cgroup that holds processes cannot enable controllers for its children. So its processes are
 * moved into a leaf cgroup, which all runs beneath it share. */
#pragma once

#include <stdbool.h>

#include "base/error.h"

#define LEAF_NAME "sbx.callers"

/* Whether the calling process is the only one in the cgroup. */
bool alone_in(const char *folder);

/* Gives the children of `folder` those of the `wanted` controllers that it has.
 * Returns the ones that they now have; if one was refused, errno says why. */
unsigned enable_controllers(const char *folder, unsigned wanted);

/* Moves every process of `folder` into its leaf and enables the controllers. `pin` keeps
 * systemd from disabling them again, in a unit that it has not delegated. */
int leaf_open(const char *folder, unsigned wanted, bool pin, struct error *error);

/* Undoes leaf_open() if nothing needs it any more, so that processes can join `folder`
 * again. With `move_back`, the caller itself may still be in the leaf. */
void leaf_close(const char *folder, bool move_back);

/* The cgroup whose leaf the caller is in, or NULL. */
char *leaf_find_own(void);

/* Undoes leaf_open() for all the leaf's processes, unless a sandbox has a cgroup beside it. */
void leaf_dissolve(const char *folder);
