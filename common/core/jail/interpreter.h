/* Why execve says that a file which is there was not found. */
#pragma once

/* The interpreter, named by a #! line or an ELF header, that keeps `path` from running
 * because it does not exist. NULL if that is not the cause. */
char *missing_interpreter(const char *path);
