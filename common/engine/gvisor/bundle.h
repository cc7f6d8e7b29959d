/* The OCI bundle that runsc runs. It holds nothing of the user's: our init is told that later. */
#pragma once

#include "base/error.h"
#include "core/view/view.h"

/* Starts the jail's view with runsc, the stage and the command's view. */
int bundle_show(struct view *jail, const struct view *commands, const char *runsc,
                struct error *error);

/* In init: writes config.json. With `terminal`, runsc's standard input must be one. */
int bundle_write(const struct view *jail, const char *hostname, bool terminal, struct error *error);
