/* The calls that stop at the fix-up thread under --nested. Private to observer/.
 *
 * A program may bind, move and unmount as it likes, since the kernel locks the jail's mounts. But a
 * new file system can show what the view does not:
 *
 *   proc     would lack the masks, so the kernel refuses it, and no nested sandbox could start
 *   cgroup   has the sandbox's own limits, in files that an ordinary caller owns
 *   overlay  copies a setuid file up into a writable folder, without a call that the filter sees
 *
 * The type's name lies in the caller's memory, where it can change after a check. So such a call
 * never continues: the mounter makes it in the caller's place, from its own copy of the name.
 *
 * The same goes for openat2(), whose mode could have the setuid bit. Bubblewrap cannot do without
 * that call, so the mounter makes it for the one use of finding a place in a new root. */
#pragma once

#include "observer/parts.h"

/* nested.c */

/* For `start_mounter` of struct jail_fixup. */
int nested_start(const struct jail_plan *plan, struct error *error);

/* The socket to the mounter, which the fix-up thread must keep; or -1. */
int nested_socket(void);

/* Adds to the fix-up's filter. The rules expect the call's number to be loaded, and leave it so. */
void nested_add_rules(struct sock_fprog *program);

/* Returns false if the call is still to be answered. */
bool nested_take_call(const struct seccomp_notif *call);

/* mounter.c: the mounter's process. Each message has a call and the listener to answer it on. */
_Noreturn void mounter_serve(const struct jail_plan *plan, int socket);

/* fresh-proc.c: a detached procfs of the calling process's PID namespace, whose masks are locked.
 * Needs the jail's capabilities and mounts, and leaves the process in a copy of those mounts.
 * Returns -1 with errno. */
int fresh_proc_open(const struct identity *identity);
