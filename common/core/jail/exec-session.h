/* An exec session: one more command for a sandbox that runs already, from sbx-exec.
 *
 * sbx-exec makes a socket pair, sends the exec session into it, and has the supervisor pass the
 * other end to init. From then on the pair carries the orders and packets of protocol.h, with
 * sbx-exec in the supervisor's place and an exec shim (exec-shim.h) in init's. */
#pragma once

#include "core/jail/jail.h"

/* Sends what `plan` says of the launch, the terminal and the streams, which must all be
 * STREAM_REPLACE or STREAM_TERMINAL. Returns -1 with errno. */
int exec_session_send(int socket, struct jail_plan *plan);

/* Changes a copy of the sandbox's plan to the exec session's. Its variables add to the sandbox's,
 * and its folder starts from `start`. */
int exec_session_receive(int socket, struct jail_plan *plan, const char *start,
                         struct error *error);
