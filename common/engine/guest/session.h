/* The jail's init for a run in a guest. It starts the carrier, and stands between the supervisor
 * and the guest's init, so that nothing a guest sends is ever parsed outside the jail.
 *
 *   supervisor <-- orders, packets, pipes --> init <-- frames --> carrier <--> guest's init
 */
#pragma once

#include "engine/engine.h"
#include "engine/guest/briefing.h"
#include "engine/guest/conversation.h"

enum { CARRIER_EVENTS = 4 };

enum recovery {
    RECOVERY_NONE,
    RECOVERY_RESTARTED,     /* a new guest is booting */
    RECOVERY_OUT_OF_MEMORY, /* the guest has been killed; what it sent can still be read */
    RECOVERY_HUNG_UP,       /* an errand's other end has gone, and all that it sent has been read */
};

/* The program that runs a guest: a monitor, or gVisor. */
struct carrier {
    struct link *link; /* to the guest's init. Its descriptor may come later */

    int (*start)(const struct service *service, struct error *error);

    /* Fills in what to wait for, and returns until when. */
    usec_t (*watch)(struct pollfd events[CARRIER_EVENTS], enum phase phase);

    /* Fails, with the cause, when the carrier has ended or the guest has hung. */
    int (*step)(const struct pollfd events[CARRIER_EVENTS], struct error *error);

    /* After either has failed. */
    enum recovery (*recover)(enum phase phase, struct error *error);

    /* Connects for a FRAME_CONNECT. Returns -1 with errno. NULL if the guest may send none. */
    int (*dial)(const struct frame *request);

    /* Stops the whole guest, or lets it go on. NULL if its init has to stop its processes. */
    void (*halt)(bool halted);
};

/* For a launch's `serve`. */
void session_serve(struct service *service, const struct briefing *briefing,
                   const struct carrier *carrier);

/* errand.c: for a keeper, whose carrier is `link`. `briefing` is the sandbox's. */
void session_keep(struct service *service, const struct briefing *briefing, int link);

/* For the engine's `conclude`. */
struct ending session_conclude(int result, struct error *error);
