/* --drive, on the host. */
#pragma once

#include "engine/vm/options.h"
#include "view/view.h"

/* Locks the drives until the runner exits, and adds them to the monitor's view. */
int drives_show(const struct drives *drives, struct view *jail, struct error *error);
