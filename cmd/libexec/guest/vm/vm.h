/* The guest's init in a virtual machine.
 *
 *   boot.c      all that can be done before the template is saved, and holds no user data
 *   kernel.c    the `kernel` table, and the set-up for each run
 *   drives.c    --drive
 *   pressure.c  detects that the guest is thrashing
 *   sockets.c   connections to sockets of the host
 *
 * Under emulation every instruction that runs after a restore is translated anew, and that is most
 * of a run's start-up time. So as much as possible is done in boot.c. */
#pragma once

#include "../guest.h"

/* boot.c */
int boot(struct guest *guest, struct error *error);

/* Changes the root to the mount on the stage's folder "root". */
int enter_root(const struct guest *guest, struct error *error);

/* drives.c: a template must keep no state of the drives that it was booted with. */
int drives_detach(struct error *error);
int drives_attach(const struct guest *guest, struct error *error);
void drives_flush(const struct guest *guest);

/* pressure.c: whether memory is all but exhausted. Call at least once in each interval. */
#define PRESSURE_INTERVAL SECOND
bool pressure_is_thrashing(void);

/* sockets.c */
int sockets_watch_calls(struct guest *guest, struct error *error);
int sockets_start_diverting(struct guest *guest);
void sockets_take_call(struct guest *guest);
void sockets_take_answer(struct guest *guest, unsigned channel, int number);
