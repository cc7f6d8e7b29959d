/* A process identity finds a process again when it holds no lock. It is a line of text with the
 * pid, the start time, the boot id and the PID namespace, so no other process ever has it. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

/* NULL if /proc does not show the process. */
char *process_identity_take(pid_t pid);

pid_t process_identity_pid(const char *process_identity);

/* Whether the identity was taken since the machine last booted. */
bool process_identity_is_of_this_boot(const char *process_identity);

/* A pidfd, or -1 with errno: ESRCH if the process has ended, even if it is not yet reaped, and
 * EREMOTE if the identity was taken in another PID namespace. */
int process_identity_open(const char *process_identity);
