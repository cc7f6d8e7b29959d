/* A claim is a lock on one byte of /proc/self/ns/user, which all processes in that namespace share,
 * whatever their mounts, pids and state folders. The file cannot be opened for writing, so a
 * process takes a read lock and then checks whether anyone else has one. */
#include "core/jail/id-block.h"

#include <fcntl.h>
#include <stdint.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "base/subordinate.h"

/* Above the ranges that useradd and systemd hand out, and below 2^31. */
enum { FIRST_ID = 0x70000000, BLOCKS = 4000 };

bool id_map_covers(const char *map, unsigned long first, unsigned long count)
{
    for (struct id_range range; id_map_next(&map, &range);)
        if (first >= range.inside && first + count <= range.inside + range.count)
            return true;
    return false;
}

/* Returns 1 if the block is now ours, and 0 if another process has claimed it. */
static int try_block(int file, uid_t first)
{
    struct flock lock = {.l_type = F_RDLCK, .l_start = first, .l_len = 1}, rival = lock;

    rival.l_type = F_WRLCK;
    if (fcntl(file, F_OFD_SETLK, &lock) < 0 || fcntl(file, F_OFD_GETLK, &rival) < 0)
        return -1;
    if (rival.l_type == F_UNLCK)
        return 1;
    lock.l_type = F_UNLCK;
    return fcntl(file, F_OFD_SETLK, &lock);
}

/* If every block is locked, the first is shared. Any user can lock them all, and must not be able
 * to stop root's runs that way. */
static int claim(const char *map, uid_t *first)
{
    AUTO_CLOSE int file = open("/proc/self/ns/user", O_RDONLY | O_CLOEXEC);
    struct stat status;

    if (file < 0 || fstat(file, &status) < 0)
        return -1;
    /* Start at a different block in each namespace, since the others' claims are invisible. */
    const uint64_t start = status.st_ino + (uint64_t)getpid();

    *first = 0;
    for (uint64_t i = 0; i < BLOCKS; i++) {
        uid_t block = FIRST_ID + (uid_t)((start + i) % BLOCKS) * ID_BLOCK;

        if (!id_map_covers(map, block, ID_BLOCK))
            continue;
        int result = try_block(file, block);

        if (result > 0 || !*first)
            *first = block;
        if (result > 0)
            take_fd(&file);
        if (result)
            return result;
    }
    return 0;
}

int id_block_claim(const char *map, uid_t *first, struct error *error)
{
    static pid_t claimant; /* a child may have closed its parent's claim */
    static uid_t claimed;

    if (claimant != getpid() && claim(map, &claimed) < 0)
        return fail_errno(error, "cannot claim host ids for the sandbox");
    claimant = getpid();
    *first = claimed;
    return 0;
}
