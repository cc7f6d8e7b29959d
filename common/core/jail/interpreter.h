/* Explaining why execve() gives ENOENT for a file that exists. */
#pragma once

/* The interpreter, named by a #! line or an ELF header, that keeps `path` from running
 * because it does not exist. NULL if that is not the cause. */
char *missing_interpreter(const char *path);
