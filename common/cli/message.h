/* A tool's messages on stderr. Only cmd/, cli/ and the supervisor print. */
#pragma once

#include "base/memory.h"

/* One line, "TOOL: TEXT", escaped for a terminal and sent in one write. */
void say(const char *format, ...) PRINTF(1, 2);
