/* Pseudo-terminals, and what every relay between one and the caller's terminal needs. */
#pragma once

#include <stdbool.h>
#include <sys/ioctl.h>
#include <termios.h>

/* Opens the other end of a new `master`, and makes it the controlling terminal of the caller, who
 * must lead a session. `modes` may be NULL. Returns -1 with errno. */
int pty_open_peer(int master, const struct winsize *size, const struct termios *modes);

/* Copies the size of the terminal `from` to a pty. Returns false if `from` is no terminal. */
bool pty_copy_size(int from, int master);

/* Puts a terminal, whose modes are `saved`, in raw mode. If it `is_shared` with other writers, it
 * keeps its output processing. Returns false if the modes could not be set. */
bool terminal_make_raw(int terminal, const struct termios *saved, bool is_shared);
