/* Signals as users spell them. */
#pragma once

#include "base/error.h"

/* A number from 0 to SIGRTMAX, or a name such as TERM, sigterm or RTMIN+2. */
int parse_signal(const char *text, int *number, struct error *error);
