/* A library to preload where gVisor refuses AT_NO_AUTOMOUNT, as Debian 12's does. The ls and stat
 * of coreutils 9 pass that flag, and would fail on every file. It links with nothing, so that it
 * suits any C library. */
#include <fcntl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name) */
int statx(int folder, const char *path, int flags, unsigned mask, struct statx *status)
{
    return (int)syscall(SYS_statx, folder, path, flags & ~AT_NO_AUTOMOUNT, mask, status);
}
