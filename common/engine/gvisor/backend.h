/* runsc as the backend of a session. */
#pragma once

#include "engine/guest/session.h"
#include "state/record.h"

/* The launch's `context`. */
struct gvisor_plan {
    struct guest_config guest_config;
    char id[SANDBOX_ID_LENGTH + 1]; /* the container's id; it names a socket in the jail */
    usec_t time_limit;              /* for the start */
};

/* The launch's `serve`. */
void gvisor_serve(struct service *service);
