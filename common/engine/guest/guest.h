/* What the vm and gvisor tiers share: the command runs on a kernel of its own, under our init.
 *
 *   layout.c          the command's view, as exported and as mounted
 *   session.c         the jail's init; it uses the next four
 *   exec-session.c    the same for an exec session, in an exec shim
 *   guest-config.c    what the guest is told
 *   protocol-state.c  what the guest may say
 *   dial.c            the jail's sockets
 *   log.c             the last words of the backend
 *   wire/             the protocol, shared with cmd/libexec/guest/
 */
#pragma once

#include "engine/guest/wire/protocol.h"

/* What of the jail a guest may see, and where in that the command's view is. */
#define JAIL_GUEST "/guest"
#define JAIL_EXPORT JAIL_GUEST "/" CACHED_TAG

/* What starts a line in which the guest's init says why it gives up. */
#define INIT_COMPLAINT "sbx init: "
