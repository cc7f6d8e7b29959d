#include "base/turn.h"

#include <fcntl.h>
#include <sys/param.h>

#define SOONEST_POLL (2 * MILLISECOND)
#define LATEST_POLL (64 * MILLISECOND)

/* Far from what other programs lock, and apart, since the kernel merges neighbouring locks. */
enum { BYTE_HELD = 0x73627800, BYTE_WANTED = BYTE_HELD + 2 };

static int set_lock(int fd, off_t byte, short type)
{
    return fcntl(fd, F_SETLK, &(struct flock){.l_type = type, .l_start = byte, .l_len = 1});
}

/* A lock of another length belongs to some other program, which would never release it for us. */
static bool another_holds(int fd, off_t byte)
{
    struct flock lock = {.l_type = F_WRLCK, .l_start = byte, .l_len = 1};

    return fcntl(fd, F_GETLK, &lock) == 0 && lock.l_type != F_UNLCK && lock.l_len == 1;
}

bool turn_take(int fd)
{
    if (set_lock(fd, BYTE_HELD, F_RDLCK) < 0 || !another_holds(fd, BYTE_HELD))
        return true;
    turn_release(fd);
    return false;
}

void turn_release(int fd)
{
    set_lock(fd, BYTE_HELD, F_UNLCK);
}

void turn_ask(int fd, bool waits)
{
    set_lock(fd, BYTE_WANTED, waits ? F_RDLCK : F_UNLCK);
}

bool turn_is_wanted(int fd)
{
    return another_holds(fd, BYTE_WANTED);
}

usec_t turn_next_poll(usec_t since)
{
    usec_t current = now(), delay = (current - since) / 4;

    return current + MIN(MAX(delay, SOONEST_POLL), LATEST_POLL);
}
