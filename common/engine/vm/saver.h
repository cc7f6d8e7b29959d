/* Booting a machine in order to save it. */
#pragma once

#include "engine/vm/parts.h"

/* Boots in a jail that has no file or stream of the user's, until the guest's init waits for
 * work. Fills `memory`, an empty file, and `state`. */
int save_machine(const struct parts *parts, int memory, int state, struct error *error);
