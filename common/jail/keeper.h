/* A keeper: a copy of init that looks after one errand. So the errand's command is exactly as
 * confined as the first, without anyone entering the jail from outside. */
#pragma once

#include "jail/service.h"

/* Takes over `socket`. In the keeper, `serve` gets a service for the errand, whose folder starts
 * from `start`; and `link`, or -1, is the only other descriptor that stays open. */
void keeper_start(const struct service *service, int socket, const char *start, int link,
                  void (*serve)(struct service *service, int link));

/* Answers an errand with an error, and closes its socket. */
void keeper_refuse(int socket, const struct error *error);

/* For a command that is a process of the jail. */
void keeper_run_program(struct service *service, int link);
