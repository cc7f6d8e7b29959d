/* Pseudo-terminals, and what every relay between one and the caller's terminal needs. */
#pragma once

#include <stdbool.h>
#include <sys/ioctl.h>
#include <termios.h>

/* Opens the other end of a new `master`, and makes it the controlling terminal of the caller, who
 * must lead a session. `modes` may be NULL. Returns -1 with errno. */
int pty_open_peer(int master, const struct winsize *size, const struct termios *modes);

/* Gives a pseudo-terminal the size of the terminal `from`. Returns false if that is none. */
bool pty_copy_size(int from, int master);

/* Makes a terminal, whose modes are `saved`, pass on every byte as it is. One that `is_shared` with
 * other writers keeps its output processing. Returns false if it is unchanged. */
bool terminal_make_raw(int terminal, const struct termios *saved, bool is_shared);
