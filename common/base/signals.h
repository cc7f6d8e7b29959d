/* Signals as users spell them. */
#pragma once

#include <stdbool.h>

#include "base/error.h"

/* A number from 0 to SIGRTMAX, or a name such as TERM, sigterm or RTMIN+2. */
int parse_signal(const char *text, int *number, struct error *error);

/* Whether the signal is KILL, TERM, INT, QUIT or HUP. */
bool signal_asks_to_end(int number);
