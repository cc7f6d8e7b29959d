/* Which control characters and escape sequences a sandbox may send to the caller's terminal: those
 * that draw, set modes, or ask for numbers. The names are those of xterm's "Control Sequences". */
#pragma once

#include <stdbool.h>

/* For a byte below 0x20, other than ESC. */
bool control_is_allowed(char byte);

/* `sequence` is complete, but lacks its ESC and its terminator. */
bool escape_is_allowed(const char *sequence);
