#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <sys/uio.h>

#include "observer/parts.h"

/* Newer than the oldest headers that sbx builds with. */
enum { CALL_FCHMODAT2 = 452 };

const struct path_argument path_arguments[] = {
#ifdef SYS_open
    {SYS_access, -1, 0, USE_PROBE},       {SYS_chmod, -1, 0, USE_WRITE},
    {SYS_chown, -1, 0, USE_WRITE},        {SYS_creat, -1, 0, USE_OUTPUT},
    {SYS_link, -1, 0, USE_LINK},          {SYS_link, -1, 1, USE_MAKE},
    {SYS_lstat, -1, 0, USE_PROBE},        {SYS_mkdir, -1, 0, USE_MAKE},
    {SYS_open, -1, 0, USE_OPEN},          {SYS_rename, -1, 0, USE_MOVE},
    {SYS_rename, -1, 1, USE_MOVE},        {SYS_rmdir, -1, 0, USE_REMOVE},
    {SYS_stat, -1, 0, USE_PROBE},         {SYS_symlink, -1, 1, USE_MAKE},
    {SYS_unlink, -1, 0, USE_UNLINK},      {SYS_lchown, -1, 0, USE_WRITE},
    {SYS_utime, -1, 0, USE_WRITE},        {SYS_utimes, -1, 0, USE_WRITE},
    {SYS_futimesat, 0, 1, USE_WRITE},
#endif
    {CALL_FCHMODAT2, 0, 1, USE_WRITE},    {SYS_chdir, -1, 0, USE_READ},
    {SYS_execve, -1, 0, USE_READ},        {SYS_faccessat, 0, 1, USE_PROBE},
    {SYS_faccessat2, 0, 1, USE_PROBE},    {SYS_fchmodat, 0, 1, USE_WRITE},
    {SYS_fchownat, 0, 1, USE_WRITE},      {SYS_linkat, 0, 1, USE_LINK},
    {SYS_linkat, 2, 3, USE_MAKE},         {SYS_mkdirat, 0, 1, USE_MAKE},
    {SYS_mknodat, 0, 1, USE_MAKE},        {SYS_newfstatat, 0, 1, USE_PROBE},
    {SYS_openat, 0, 1, USE_OPEN},         {SYS_openat2, 0, 1, USE_OPEN_HOW},
    {SYS_renameat, 0, 1, USE_MOVE},       {SYS_renameat, 2, 3, USE_MOVE},
    {SYS_renameat2, 0, 1, USE_MOVE},      {SYS_renameat2, 2, 3, USE_MOVE},
    {SYS_statx, 0, 1, USE_PROBE},         {SYS_symlinkat, 1, 2, USE_MAKE},
    {SYS_truncate, -1, 0, USE_WRITE},     {SYS_unlinkat, 0, 1, USE_UNLINK},
    {SYS_utimensat, 0, 1, USE_WRITE},     {SYS_fchmod, 0, -1, USE_WRITE},
    {SYS_fchown, 0, -1, USE_WRITE},       {SYS_setxattr, -1, 0, USE_WRITE},
    {SYS_lsetxattr, -1, 0, USE_WRITE},    {SYS_fsetxattr, 0, -1, USE_WRITE},
    {SYS_removexattr, -1, 0, USE_WRITE},  {SYS_lremovexattr, -1, 0, USE_WRITE},
    {SYS_fremovexattr, 0, -1, USE_WRITE},
};

const size_t path_argument_count = COUNT(path_arguments);

/* Stops short at the end of the caller's memory. */
static ssize_t read_memory(const struct seccomp_notif *call, uint64_t address, void *into,
                           size_t length)
{
    /* NOLINTNEXTLINE(performance-no-int-to-ptr): an address in the caller */
    struct iovec here = {into, length}, there = {(void *)address, length};

    return process_vm_readv((pid_t)call->pid, &here, 1, &there, 1, 0);
}

bool call_read(const struct seccomp_notif *call, uint64_t address, void *into, size_t length)
{
    return read_memory(call, address, into, length) == (ssize_t)length;
}

bool call_read_text(const struct seccomp_notif *call, uint64_t address, char text[PATH_MAX])
{
    *text = '\0';
    ssize_t got = address ? read_memory(call, address, text, PATH_MAX) : 1;

    return got > 0 && memchr(text, '\0', (size_t)got);
}

static enum use use_of(const struct seccomp_notif *call, const struct path_argument *argument)
{
    if (argument->use < USE_OPEN)
        return argument->use;
    uint64_t flags = call->data.args[argument->path + 1];

    if (argument->use == USE_OPEN_HOW && !call_read(call, flags, &flags, sizeof(flags)))
        return USE_PROBE;
    if (flags & O_PATH)
        return USE_HANDLE;
    if ((flags & O_ACCMODE) == O_RDONLY && !(flags & (O_TRUNC | O_CREAT)))
        return USE_READ;
    return flags & O_CREAT ? USE_OUTPUT : USE_WRITE;
}

bool call_name(const struct seccomp_notif *call, const struct path_argument *argument,
               struct named_file *file)
{
    char path[PATH_MAX];
    uint64_t address = argument->path < 0 ? 0 : call->data.args[argument->path];
    int folder = argument->folder < 0 ? AT_FDCWD : (int)call->data.args[argument->folder];

    if (!call_read_text(call, address, path) || (!*path && folder == AT_FDCWD))
        return false;
    size_t length = strlen(path);

    while (length > 1 && path[length - 1] == '/')
        length--;
    file->use = use_of(call, argument);
    path[length] = '\0';
    const char *own = after_prefix(path, "/proc/self/");

    file->rest = own ? xasprintf("/proc/%u/%s", call->pid, own) : xstrdup(path);
    if (*path == '/' || folder == AT_FDCWD)
        file->base = xasprintf("/proc/%u/%s", call->pid, *path == '/' ? "root" : "cwd");
    else
        file->base = xasprintf("/proc/%u/fd/%d", call->pid, folder);
    return true;
}

void named_file_free(struct named_file *file)
{
    free(file->base);
    free(file->rest);
}
