/* The OCI bundle for runsc. It holds nothing of the user's: the guest config is sent later. */
#pragma once

#include "base/error.h"
#include "core/jail/launch.h"
#include "core/view/view.h"

/* Fills the jail's empty view with runsc, the stage (places.h) and the command's view. */
int bundle_show(struct view *jail, const struct view *commands, const struct launch *launch,
                const char *runsc, struct error *error);

/* In init: writes config.json. With `terminal`, runsc's standard input must be a terminal. */
int bundle_write(const struct view *jail, const char *hostname, bool terminal, struct error *error);
