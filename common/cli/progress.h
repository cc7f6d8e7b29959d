/* A progress bar on stderr, if that is a terminal. */
#pragma once

#include <stdint.h>

/* Draws at most ten times a second. `subject` is cut to 12 characters. NULL `task` erases it. */
void progress_show(const char *task, const char *subject, uint64_t done, uint64_t total);
