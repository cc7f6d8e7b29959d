/* An exec shim: a fork of init that runs and reaps one exec session. So the session's command is
 * exactly as confined as the main program, and no process enters the jail from outside. */
#pragma once

#include "core/jail/service.h"

/* Forks an exec shim, which takes over `socket` and calls `serve`. The session's working folder is
 * relative to `start`. `link`, or -1, is the only other descriptor that stays open in the shim. */
void exec_shim_start(const struct service *service, int socket, const char *start, int link,
                     void (*serve)(struct service *service, int link));

/* Answers an exec session with an error, and closes its socket. */
void exec_shim_refuse(int socket, const struct error *error);

/* The `serve` function for a command that is a process of the jail. */
void exec_shim_run_program(struct service *service, int link);
