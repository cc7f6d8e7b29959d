#include "base/pty.h"

#include <fcntl.h>
#include <stdlib.h>

#include "base/file.h"

/* By an ioctl, never by a path that a sandbox could change. */
int pty_open_peer(int master, const struct winsize *size, const struct termios *modes)
{
    if (master < 0 || unlockpt(master) < 0)
        return -1;
    AUTO_CLOSE int peer = ioctl(master, TIOCGPTPEER, O_RDWR | O_NOCTTY | O_CLOEXEC);

    if (peer < 0 || ioctl(peer, TIOCSWINSZ, size) < 0)
        return -1;
    /* A serial line's speed and parity do not carry over, which glibc reports as a failure. */
    if (modes)
        tcsetattr(peer, TCSANOW, modes);
    return ioctl(peer, TIOCSCTTY, 0) < 0 ? -1 : take_fd(&peer);
}

bool pty_copy_size(int from, int master)
{
    struct winsize size;

    if (ioctl(from, TIOCGWINSZ, &size) < 0)
        return false;
    ioctl(master, TIOCSWINSZ, &size);
    return true;
}

bool terminal_make_raw(int terminal, const struct termios *saved, bool is_shared)
{
    struct termios raw = *saved;

    cfmakeraw(&raw);
    raw.c_cflag = saved->c_cflag;
    if (is_shared)
        raw.c_oflag = saved->c_oflag;
    return tcsetattr(terminal, TCSANOW, &raw) == 0;
}
