/* PID 1 of a sandbox. */
#pragma once

#include "jail/jail.h"
#include "jail/streams.h"

/* init.c: builds the jail, starts the program and serves. */
_Noreturn void init_main(struct jail_plan *plan, int socket, bool in_cgroup);

/* serve.c: reaps, and carries out orders, until the program ends; then ends the others and
 * sends PACKET_ENDED. `children` is a signalfd for SIGCHLD. */
void init_serve(int socket, int children, pid_t program, const struct stdio *stdio);
