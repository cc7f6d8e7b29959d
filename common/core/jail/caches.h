/* Mounting the caches of package clients. A cache only saves time, so where the host does not allow
 * the best way to show one, the run goes on with the next best. */
#pragma once

#include "base/error.h"
#include "core/jail/sources.h"

/* On the stage: lays an overlay over each `copied` cache in `sources`. Changes that are not kept go
 * to the folder `layers`. Returns 1 if a cache is less than was planned: its changes are not kept,
 * or it is read-only. Its node is then changed to match, in init's copy of the view. */
int caches_mount(const struct view *view, struct sources *sources, const char *layers,
                 struct error *error);
