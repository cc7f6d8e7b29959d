/* A machine as the backend of a session: restored if it can be, and else booted. */
#pragma once

#include "engine/guest/session.h"
#include "engine/vm/template.h"

enum template_verdict {
    TEMPLATE_SOUND,
    TEMPLATE_UNUSABLE, /* the machine was booted instead */
    TEMPLATE_SUSPECT,  /* the guest failed once it had been restored */
};

/* The launch's `context`. */
struct machine_plan {
    struct parts parts;
    struct template template;
    struct guest_config guest_config;

    /* In memory that init shares with the supervisor. */
    volatile enum template_verdict *verdict;
};

/* The launch's `serve`. */
void machine_serve(struct service *service);
