/* Marks: how a process that holds no lock is found again. A mark is a line of text with its
 * number, its start time, its PID namespace and the boot, so no other process ever has it. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

/* NULL if /proc does not show the process. */
char *mark_take(pid_t pid);

pid_t mark_pid(const char *mark);

/* Whether it was taken since the machine last started. */
bool mark_is_of_this_boot(const char *mark);

/* A pidfd, or -1 with errno: ESRCH if the process has ended, even if it is not yet reaped, and
 * EREMOTE if the mark was taken in another PID namespace. */
int mark_open(const char *mark);
