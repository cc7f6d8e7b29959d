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

/* GCC's AddressSanitizer refuses to start unless it is the first library, for fear that an earlier
 * one replaces malloc(). It asks this function for its defaults. ASAN_OPTIONS would not do, since
 * builds set that themselves. */
/* NOLINTBEGIN(bugprone-reserved-identifier) */
__attribute__((weak)) const char *__asan_default_options(void);

const char *__asan_default_options(void)
{
    return "verify_asan_link_order=0";
}
/* NOLINTEND(bugprone-reserved-identifier) */
