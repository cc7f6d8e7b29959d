#include "state/process-identity.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <poll.h>
#include <stdlib.h>
#include <sys/pidfd.h>

#include "base/file.h"
#include "base/strings.h"
#include "state/usage.h"

/* "BOOT NAMESPACE", which ends every mark. */
static const char *own_world(void)
{
    static char *world;
    struct stat status;

    if (world)
        return world;
    AUTO_FREE char *boot = read_file(AT_FDCWD, "/proc/sys/kernel/random/boot_id", 64, NULL);

    if (boot && stat("/proc/self/ns/pid", &status) == 0)
        world = xasprintf("%.36s %ju", boot, (uintmax_t)status.st_ino);
    return world;
}

char *process_identity_take(pid_t pid)
{
    uint64_t start;

    if (!own_world() || !process_start_time(pid, &start))
        return NULL;
    return xasprintf("%d %" PRIu64 " %s", pid, start, own_world());
}

pid_t process_identity_pid(const char *process_identity)
{
    return (pid_t)strtol(process_identity, NULL, 10);
}

/* The part of the mark from its boot on, if that is the one of `world`. */
static const char *find_boot(const char *process_identity, const char *world)
{
    return memmem(process_identity, strlen(process_identity), world, strcspn(world, " "));
}

bool process_identity_is_of_this_boot(const char *process_identity)
{
    return own_world() && find_boot(process_identity, own_world());
}

static bool is_remote(const char *process_identity, const char *world)
{
    const char *boot = find_boot(process_identity, world);

    return boot && !streq(boot, world);
}

int process_identity_open(const char *process_identity)
{
    const char *world = own_world();

    if (!world || is_remote(process_identity, world)) {
        errno = EREMOTE;
        return -1;
    }
    AUTO_CLOSE int pidfd = pidfd_open(process_identity_pid(process_identity), 0);

    if (pidfd < 0 && (errno == EMFILE || errno == ENFILE || errno == ENOMEM))
        return -1;
    /* Taken after the pidfd, so that a match vouches for it. */
    AUTO_FREE char *current =
        pidfd < 0 ? NULL : process_identity_take(process_identity_pid(process_identity));

    if (current && streq(current, process_identity) &&
        poll(&(struct pollfd){.fd = pidfd, .events = POLLIN}, 1, 0) == 0)
        return take_fd(&pidfd);
    errno = ESRCH;
    return -1;
}
