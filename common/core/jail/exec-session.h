/* An exec session: an additional command for a running sandbox, from sbx-exec.
 *
 * sbx-exec makes a socket pair, sends the command into it, and has the supervisor pass the other
 * end to init. From then on the pair carries the requests and events of protocol.h, with sbx-exec
 * in the supervisor's place and an exec shim (exec-shim.h) in init's. */
#pragma once

#include "core/jail/jail.h"

/* Sends the launch, the terminal and the streams of `plan`. Each stream must be STREAM_REPLACE or
 * STREAM_TERMINAL. Returns -1 with errno. */
int exec_session_send(int socket, struct jail_plan *plan);

/* Turns a copy of the sandbox's plan into the exec session's. The session's variables are added to
 * the sandbox's, and its working folder is relative to `start`. */
int exec_session_receive(int socket, struct jail_plan *plan, const char *start,
                         struct error *error);
