#include "state/lock.h"

#include <errno.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"

enum { LIVE_BYTE, OWNER_BYTE, PAUSED_BYTE };

/* Each retry means that another process swept the file in the instant after it was made. */
enum { MAX_ATTEMPTS = 100 };

static struct flock one_byte(short type, off_t byte)
{
    return (struct flock){.l_type = type, .l_whence = SEEK_SET, .l_start = byte, .l_len = 1};
}

static int set_byte(int fd, int command, short type, off_t byte)
{
    struct flock lock = one_byte(type, byte);

    if (TEMP_FAILURE_RETRY(fcntl(fd, command, &lock)) == 0)
        return 0;
    if (errno == EACCES)
        errno = EAGAIN;
    return -1;
}

/* The last owner may have unlinked the file between our open and our lock. */
static bool is_linked(int fd)
{
    struct stat status;

    return fstat(fd, &status) == 0 && status.st_nlink > 0;
}

static int create_lock(const struct state *state, const char *file)
{
    int fd = state_create_file(state, file, O_RDWR);

    /* A folder, link or socket with that name cannot be a lock in use, so replace it. */
    if (fd < 0 && (errno == EISDIR || errno == ELOOP || errno == ENXIO) &&
        state_remove_file(state, file) == 0)
        return state_create_file(state, file, O_RDWR);
    return fd;
}

static int acquire(const struct state *state, const char *file, bool live)
{
    for (int attempt = 0; attempt < MAX_ATTEMPTS; attempt++) {
        AUTO_CLOSE int fd = create_lock(state, file);

        /* A second claim on a name fails at the live byte, so this waits only for a sweeper. */
        if (fd < 0 || (live && lock_set_live(fd, true) < 0) ||
            set_byte(fd, F_SETLKW, F_WRLCK, OWNER_BYTE) < 0)
            return -1;
        if (is_linked(fd))
            return take_fd(&fd);
    }
    errno = ESTALE;
    return -1;
}

int lock_keep(const struct state *state, const char *file)
{
    return acquire(state, file, false);
}

int lock_claim(const struct state *state, const char *file)
{
    return acquire(state, file, true);
}

int lock_adopt(const struct state *state, const char *file)
{
    AUTO_CLOSE int fd = openat(state->fd, file, O_RDWR | STATE_OPEN_FLAGS);

    if (fd < 0)
        fd = create_lock(state, file);
    if (fd < 0 || set_byte(fd, F_SETLK, F_WRLCK, OWNER_BYTE) < 0)
        return -1;
    if (is_linked(fd))
        return take_fd(&fd);
    errno = ESTALE;
    return -1;
}

int lock_set_live(int lock, bool live)
{
    return set_byte(lock, F_SETLK, live ? F_WRLCK : F_UNLCK, LIVE_BYTE);
}

int lock_set_paused(int lock, bool paused)
{
    return set_byte(lock, F_SETLK, paused ? F_WRLCK : F_UNLCK, PAUSED_BYTE);
}

static pid_t holder_of(const struct state *state, const char *file, off_t byte)
{
    AUTO_CLOSE int fd = openat(state->fd, file, O_RDONLY | STATE_OPEN_FLAGS);
    struct flock lock = one_byte(F_RDLCK, byte);

    if (fd < 0 || fcntl(fd, F_GETLK, &lock) < 0 || lock.l_type == F_UNLCK)
        return -1;
    return lock.l_pid > 0 ? lock.l_pid : 0;
}

pid_t lock_holder(const struct state *state, const char *file)
{
    return holder_of(state, file, LIVE_BYTE);
}

bool lock_is_paused(const struct state *state, const char *file)
{
    return holder_of(state, file, PAUSED_BYTE) >= 0;
}
