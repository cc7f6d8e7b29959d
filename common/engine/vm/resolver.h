/* Name servers, for a machine with a network. */
#pragma once

#include "core/view/view.h"

/* Shows the jail the host's resolv.conf, and the guest one that it can use. */
void resolver_show(struct view *jail);
