/* Connecting to a socket of the host's, for the guest. */
#pragma once

#include "engine/guest/wire/link.h"

/* Takes a FRAME_CONNECT. Returns the connected socket, or -1 with errno. */
int dial(const struct frame *request);

/* The same, but only for loopback addresses, not Unix sockets. */
int dial_loopback(const struct frame *request);
