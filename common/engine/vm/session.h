/* The jail's init for a run in a VM. It starts the monitor, and stands between the supervisor
 * and the guest's init, so that nothing a guest sends is ever parsed outside the jail.
 *
 *   supervisor <-- orders, packets, pipes --> init <-- frames --> monitor <--> guest's init
 */
#pragma once

#include "engine/vm/briefing.h"
#include "engine/vm/template.h"

/* The result of a guest that ran out of memory. Any other is a wait status. */
enum { RESULT_OUT_OF_MEMORY = -1 };

enum template_verdict {
    TEMPLATE_SOUND,
    TEMPLATE_UNUSABLE, /* the machine was booted instead */
    TEMPLATE_SUSPECT,  /* the guest failed once it had been restored */
};

/* The launch's `context`. */
struct session_plan {
    struct parts parts;
    struct template template;
    struct briefing briefing;

    /* In memory that init shares with the supervisor. */
    volatile enum template_verdict *verdict;
};

void session_serve(struct service *service);
