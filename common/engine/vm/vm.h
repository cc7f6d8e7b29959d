/* The vm tier: the command runs in a virtual machine, whose monitor runs in the jail.
 *
 *   vm.c             the engine's table, in the supervisor
 *   options.c        --accel, --kernel, --drive, --cold
 *   accel.c          whether KVM can be used
 *   parts.c          the monitor, kernel and init, and the jail's view of them
 *   drives.c         --drive
 *   layout.c         the command's view, as exported and as mounted
 *   template.c       the cache of saved machines, which saver.c boots
 *   session.c        the jail's init; it uses the next four
 *   instance.c       the monitor's process, and why it ended
 *   briefing.c       what the guest is told
 *   conversation.c   what the guest may say
 *   dial.c           the host's sockets
 *   qemu/            the one monitor so far, behind monitor.h
 *   wire/            the protocol, shared with guest/ at the top of the tree
 */
#pragma once

#include "engine/engine.h"
#include "engine/vm/options.h"

/* Its policy must be the first member of a struct vm_policy. */
extern const struct engine vm_engine;
