/* An exec shim: a copy of init that looks after one exec session. So the exec session's command is
 * exactly as confined as the first, without anyone entering the jail from outside. */
#pragma once

#include "core/jail/service.h"

/* Takes over `socket`. In the exec shim, `serve` gets a service for the exec session, whose folder
 * starts from `start`; and `link`, or -1, is the only other descriptor that stays open. */
void exec_shim_start(const struct service *service, int socket, const char *start, int link,
                     void (*serve)(struct service *service, int link));

/* Answers an exec session with an error, and closes its socket. */
void exec_shim_refuse(int socket, const struct error *error);

/* For a command that is a process of the jail. */
void exec_shim_run_program(struct service *service, int link);
