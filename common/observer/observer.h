/* Observers: parts of init that look at the system calls of the sandbox.
 *
 *   fixup.c           for --cow: a thread that some calls stop at, by seccomp's user notification
 *   answer.c          lets such a call go on, or fail
 *   locate.c          finds the file that such a call is about, in its overlay
 *   fixup-call.c      readies a file of the host's for its first change
 *   links.c           keeps its hard links together
 *   rename.c          readies a folder of the host's for a rename
 *   replace.c         the copying and moving for both
 *   freeze.c          stops every task meanwhile, by ptrace
 *   holders.c         moves their descriptors and current folders to the replacement
 *   inject.c          makes a system call in a stopped task
 *   tracer.c          for --explain: a process that sees every call end, by ptrace
 *   syscall-logger.c  tells the supervisor of those that failed
 *   call.c            a call's paths, read from the caller
 *
 * Both are as confined as the program, so misleading them gives it nothing. They allow nothing:
 * a call goes on as it was made, or fails. */
#pragma once

#include "core/jail/jail.h"

/* For a view with copies. The thread takes its own copies of the seccomp listener and of the
 * overlays' descriptors, so init can close them. `finish` returns once no replacement is half done.
 */
extern const struct jail_fixup overlay_fixup;

/* For a plan with `denial_socket`. `check` tells the supervisor if the tracer ended before the
 * program. */
extern const struct jail_tracer explain_tracer;
