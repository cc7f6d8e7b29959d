/* An errand: one more command for a sandbox that runs already, from sbx-exec.
 *
 * sbx-exec makes a socket pair, sends the errand into it, and has the supervisor pass the other
 * end to init. From then on the pair carries the orders and packets of protocol.h, with sbx-exec in
 * the supervisor's place and a keeper (keeper.h) in init's. */
#pragma once

#include "jail/jail.h"

/* Sends what `plan` says of the launch, the terminal and the streams, which must all be
 * STREAM_REPLACE or STREAM_TERMINAL. Returns -1 with errno. */
int errand_send(int socket, struct jail_plan *plan);

/* Changes a copy of the sandbox's plan to the errand's. Its variables add to the sandbox's, and
 * its folder starts from `start`. */
int errand_receive(int socket, struct jail_plan *plan, const char *start, struct error *error);
