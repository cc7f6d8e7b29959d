/* Finding runsc, gVisor's program, and building its command line. */
#pragma once

#include "base/error.h"
#include "base/strings.h"

/* The path of runsc on the host, without links. */
char *runsc_find(struct error *error);

/* Whether runsc has the option --directfs; true if in doubt. The answer is cached. */
bool runsc_has_directfs(const char *path);

struct runsc_request {
    const char *id;
    bool has_directfs, host_network, has_firewall;
    const char *platform; /* or NULL for its own default */
};

/* The command line of runsc in the jail. */
struct strings runsc_command(const struct runsc_request *request);
