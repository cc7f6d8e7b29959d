#include "supervise/pool.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/param.h>
#include <unistd.h>

#include "base/file.h"

static struct flock lock_at(off_t slot)
{
    return (struct flock){F_WRLCK, SEEK_SET, .l_start = slot, .l_len = sizeof(struct footprint)};
}

int pool_join(struct pool *pool, const char *path, struct error *error)
{
    /* Opened anew, for a lock that is this runner's alone. */
    pool->file = open(path, O_RDWR | O_CLOEXEC);
    for (pool->slot = 0; pool->file >= 0; pool->slot += sizeof(struct footprint)) {
        struct flock lock = lock_at(pool->slot);

        if (fcntl(pool->file, F_OFD_SETLK, &lock) == 0) {
            pool_publish(pool, (struct footprint){0});
            return 0;
        }
        if (errno != EAGAIN)
            break;
    }
    return fail_errno(error, "cannot join the server's limits");
}

void pool_leave(struct pool *pool)
{
    close_fd(&pool->file);
}

void pool_publish(const struct pool *pool, struct footprint own)
{
    (void)!pwrite(pool->file, &own, sizeof(own), pool->slot);
}

struct footprint pool_others(const struct pool *pool, struct footprint *largest)
{
    struct footprint sum = {0}, other;

    *largest = sum;
    for (off_t slot = 0; pread(pool->file, &other, sizeof(other), slot) == sizeof(other);
         slot += sizeof(other)) {
        struct flock lock = lock_at(slot);

        /* Skips free slots, and our own, whose lock does not conflict either. */
        if (fcntl(pool->file, F_OFD_GETLK, &lock) == 0 && lock.l_type == F_UNLCK)
            continue;
        sum = (struct footprint){sum.memory + other.memory, sum.tasks + other.tasks};
        *largest = (struct footprint){MAX(largest->memory, other.memory),
                                      MAX(largest->tasks, other.tasks)};
    }
    return sum;
}
