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

/* "BOOT_ID PID_NAMESPACE" for this process: the suffix of every identity that it takes. */
static const char *own_suffix(void)
{
    static char *suffix;
    struct stat status;

    if (suffix)
        return suffix;
    AUTO_FREE char *boot = read_file(AT_FDCWD, "/proc/sys/kernel/random/boot_id", 64, NULL);

    if (boot && stat("/proc/self/ns/pid", &status) == 0)
        suffix = xasprintf("%.36s %ju", boot, (uintmax_t)status.st_ino);
    return suffix;
}

char *process_identity_take(pid_t pid)
{
    uint64_t start;

    if (!own_suffix() || !process_start_time(pid, &start))
        return NULL;
    return xasprintf("%d %" PRIu64 " %s", pid, start, own_suffix());
}

pid_t process_identity_pid(const char *process_identity)
{
    return (pid_t)strtol(process_identity, NULL, 10);
}

/* The identity from its boot id on, if that is the boot id in `suffix`; or NULL. */
static const char *find_boot(const char *process_identity, const char *suffix)
{
    return memmem(process_identity, strlen(process_identity), suffix, strcspn(suffix, " "));
}

bool process_identity_is_of_this_boot(const char *process_identity)
{
    return own_suffix() && find_boot(process_identity, own_suffix());
}

static bool is_remote(const char *process_identity, const char *suffix)
{
    const char *boot = find_boot(process_identity, suffix);

    return boot && !streq(boot, suffix);
}

int process_identity_open(const char *process_identity)
{
    const char *suffix = own_suffix();

    if (!suffix || is_remote(process_identity, suffix)) {
        errno = EREMOTE;
        return -1;
    }
    AUTO_CLOSE int pidfd = pidfd_open(process_identity_pid(process_identity), 0);

    if (pidfd < 0 && (errno == EMFILE || errno == ENFILE || errno == ENOMEM))
        return -1;
    /* Read after pidfd_open(), so that a match proves that the pidfd is of the right process. */
    AUTO_FREE char *current =
        pidfd < 0 ? NULL : process_identity_take(process_identity_pid(process_identity));

    if (current && streq(current, process_identity) &&
        poll(&(struct pollfd){.fd = pidfd, .events = POLLIN}, 1, 0) == 0)
        return take_fd(&pidfd);
    errno = ESRCH;
    return -1;
}
