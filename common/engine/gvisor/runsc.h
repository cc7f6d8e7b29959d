/* gVisor's program. */
#pragma once

#include "base/error.h"
#include "base/strings.h"

/* Its path on the host, without links. */
char *runsc_find(struct error *error);

/* Whether it has the option --directfs; in doubt it has. The cache remembers the answer. */
bool runsc_has_directfs(const char *path);

struct runsc_request {
    const char *id;
    bool has_directfs, host_network;
    const char *platform; /* or NULL for its own default */
};

/* Its command line in the jail. */
struct strings runsc_command(const struct runsc_request *request);
