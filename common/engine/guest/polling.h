/* A guest's kernel does not learn of the host's changes to shared files, so inotify is silent about
 * them. The common file watchers poll instead if a variable tells them to. */
#pragma once

#include "engine/engine.h"

/* An engine's `prepare`: sets those variables unless they are set, then calls command_prepare(). */
int guest_command_prepare(const struct policy *policy, const struct view *view,
                          struct launch *launch, struct error *error);
