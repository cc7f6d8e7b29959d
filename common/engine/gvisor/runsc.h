/* gVisor's program. */
#pragma once

#include "base/error.h"
#include "base/strings.h"

/* Its path on the host, without links. */
char *runsc_find(struct error *error);

/* Its command line in the jail. With a NULL `platform` it takes its own default. */
struct strings runsc_command(const char *id, bool host_network, const char *platform);
