#include "base/file.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/openat2.h>
#include <poll.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include "base/path.h"
#include "base/strings.h"

enum { CONFINED = RESOLVE_BENEATH | RESOLVE_NO_SYMLINKS };

void close_fd(int *fd)
{
    int saved = errno;

    if (*fd >= 0)
        close(*fd);
    *fd = -1;
    errno = saved;
}

void close_folder(DIR **folder)
{
    int saved = errno;

    if (*folder)
        closedir(*folder);
    *folder = NULL;
    errno = saved;
}

int take_fd(int *fd)
{
    int value = *fd;

    *fd = -1;
    return value;
}

/* One step of open_by_steps(). With O_PATH and O_NOFOLLOW the kernel opens a link itself. */
static int open_step(int folder, const char *name, int flags)
{
    AUTO_CLOSE int fd = openat(folder, name, flags | O_NOFOLLOW | O_CLOEXEC);
    struct stat status;

    if (!(flags & O_NOFOLLOW) && (fd >= 0 || errno == ENOTDIR) &&
        fstatat(fd < 0 ? folder : fd, fd < 0 ? name : "", &status,
                AT_SYMLINK_NOFOLLOW | AT_EMPTY_PATH) == 0 &&
        S_ISLNK(status.st_mode)) {
        errno = ELOOP;
        return -1;
    }
    return take_fd(&fd);
}

/* RESOLVE_NO_SYMLINKS without openat2(). To stay beneath `folder`, it refuses every "..". */
static int open_by_steps(int folder, const char *path, int flags, bool stays_beneath)
{
    AUTO_FREE char *copy = xstrdup(path);
    AUTO_CLOSE int at = -1;

    for (char *name = copy;;) {
        char *end = strchrnul(name, '/'), *next = end + strspn(end, "/");
        const bool has_slash = *end, is_root = has_slash && end == name;

        *end = '\0';
        if (stays_beneath && (is_root || streq(name, ".."))) {
            errno = EXDEV;
            return -1;
        }
        int fd =
            open_step(at < 0 ? folder : at, is_root ? "/" : name,
                      has_slash ? ((*next ? O_PATH : flags) & ~O_NOFOLLOW) | O_DIRECTORY : flags);

        if (fd < 0 || !*next)
            return fd;
        close_fd(&at);
        at = fd;
        name = next;
    }
}

int open_resolved(int folder, const char *path, int flags, unsigned resolve)
{
    enum { MOST_TRIES = 256 };
    struct open_how how = {.flags = (unsigned)(flags | O_CLOEXEC), .resolve = resolve};
    int fd, tries = 0;

    /* A rename anywhere on the host can make openat2() fail on a ".." with EAGAIN. */
    do
        fd = (int)syscall(SYS_openat2, folder, path, &how, sizeof(how));
    while (fd < 0 && errno == EAGAIN && ++tries < MOST_TRIES);
    /* A sandbox with a writable grant denies the call, whose mode its filter cannot see. */
    if (fd < 0 && errno == ENOSYS && (resolve & ~RESOLVE_BENEATH) == RESOLVE_NO_SYMLINKS)
        return open_by_steps(folder, path, flags, resolve & RESOLVE_BENEATH);
    return fd;
}

int open_regular(int folder, const char *path)
{
    AUTO_CLOSE int fd = open_resolved(folder, path, O_RDONLY | O_NONBLOCK | O_NOCTTY, CONFINED);
    struct stat status;

    if (fd < 0 || fstat(fd, &status) < 0)
        return -1;
    errno = EINVAL;
    return S_ISREG(status.st_mode) ? take_fd(&fd) : -1;
}

int open_parent(int folder, const char *path)
{
    AUTO_FREE char *parent = xstrndup(path, (size_t)(path_name(path) - path));

    return open_resolved(folder, *parent ? parent : ".", O_PATH | O_DIRECTORY, CONFINED);
}

DIR *open_folder(int folder, const char *path)
{
    int fd = openat(folder, path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    DIR *listing = fd < 0 ? NULL : fdopendir(fd);

    if (!listing)
        close_fd(&fd);
    return listing;
}

struct dirent *next_entry(DIR *folder)
{
    struct dirent *entry;
    struct stat status;

    do
        entry = readdir(folder);
    while (entry && (streq(entry->d_name, ".") || streq(entry->d_name, "..")));

    if (entry && entry->d_type == DT_UNKNOWN &&
        fstatat(dirfd(folder), entry->d_name, &status, AT_SYMLINK_NOFOLLOW) == 0)
        entry->d_type = IFTODT(status.st_mode);
    return entry;
}

char *read_all(int fd, size_t limit, size_t *length)
{
    size_t used = 0, room = 4096;
    char *data = xrealloc(NULL, room, 1);

    while (used <= limit) {
        ssize_t got = TEMP_FAILURE_RETRY(read(fd, data + used, room - used - 1));

        if (got < 0)
            break;
        if (got == 0) {
            data[used] = '\0';
            if (length)
                *length = used;
            return data;
        }
        used += (size_t)got;
        if (used + 1 == room)
            data = xrealloc(data, room *= 2, 1);
    }
    if (used > limit)
        errno = EFBIG;
    free(data);
    return NULL;
}

char *read_file(int folder, const char *path, size_t limit, size_t *length)
{
    AUTO_CLOSE int fd = openat(folder, path, O_RDONLY | O_NOCTTY | O_CLOEXEC);

    return fd < 0 ? NULL : read_all(fd, limit, length);
}

uint64_t pipe_horizon(int fd, uint64_t so_far)
{
    enum { MORE_THAN_A_PTY_HOLDS = 1 << 20 };
    int waiting;

    if (fcntl(fd, F_GETPIPE_SZ) <= 0 || ioctl(fd, FIONREAD, &waiting) < 0)
        return isatty(fd) ? so_far + MORE_THAN_A_PTY_HOLDS : UINT64_MAX;
    return so_far + (uint64_t)waiting + 1;
}

int write_all(int fd, const void *data, size_t length)
{
    const char *next = data;

    while (length > 0) {
        ssize_t written = TEMP_FAILURE_RETRY(write(fd, next, length));

        if (written < 0 && errno == EAGAIN) {
            poll(&(struct pollfd){.fd = fd, .events = POLLOUT}, 1, -1);
            continue;
        }
        if (written < 0)
            return -1;
        next += written;
        length -= (size_t)written;
    }
    return 0;
}

int write_file(int folder, const char *path, const char *format, ...)
{
    AUTO_CLOSE int fd = openat(folder, path, O_WRONLY | O_CLOEXEC);
    va_list arguments;
    char text[4096];
    int length;

    if (fd < 0)
        return -1;
    va_start(arguments, format);
    length = vsnprintf(text, sizeof(text), format, arguments);
    va_end(arguments);
    if (length < 0 || (size_t)length >= sizeof(text)) {
        errno = EMSGSIZE;
        return -1;
    }
    return write_all(fd, text, (size_t)length);
}

char *read_link(int folder, const char *path)
{
    char target[PATH_MAX];
    ssize_t length = readlinkat(folder, path, target, sizeof(target));

    return length < 0 ? NULL : xstrndup(target, (size_t)length);
}

char *fd_path(int fd, const char *name)
{
    return xasprintf("/proc/thread-self/fd/%d%s%s", fd, name ? "/" : "", name ?: "");
}

char *descriptor_name(int fd)
{
    AUTO_FREE char *link = fd_path(fd, NULL);
    AUTO_FREE char *path = read_link(AT_FDCWD, link);
    struct stat opened, named;

    if (!path || *path != '/' || after_prefix(path, "/proc/") || fstat(fd, &opened) < 0 ||
        lstat(path, &named) < 0 || opened.st_dev != named.st_dev || opened.st_ino != named.st_ino ||
        faccessat(AT_FDCWD, path, R_OK, AT_EACCESS) < 0)
        return NULL;
    return take_pointer(&path);
}

int open_read_end(int fd)
{
    AUTO_FREE char *link = xasprintf("/proc/self/fd/%d", fd);

    return open(link, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
}

bool is_memory_device(const struct stat *status)
{
    unsigned number = minor(status->st_rdev);

    return S_ISCHR(status->st_mode) && major(status->st_rdev) == 1 &&
           (number == 3 || number == 5 || (number >= 7 && number <= 9));
}

int make_folders(const char *path, mode_t mode)
{
    AUTO_FREE char *copy = xstrdup(path);

    if (mkdir(path, mode) == 0 || errno == EEXIST)
        return 0;
    if (errno != ENOENT || !*copy)
        return -1;
    for (char *slash = strchr(copy + 1, '/'); slash; slash = strchr(slash + 1, '/')) {
        *slash = '\0';
        if (mkdir(copy, mode) < 0 && errno != EEXIST)
            return -1;
        *slash = '/';
    }
    return mkdir(path, mode) == 0 || errno == EEXIST ? 0 : -1;
}

int open_pipe(int *reader, int *writer)
{
    int ends[2];

    if (pipe2(ends, O_CLOEXEC) < 0)
        return -1;
    *reader = ends[0];
    *writer = ends[1];
    return 0;
}

int memory_file(const void *data, size_t length)
{
    AUTO_CLOSE int file = memfd_create("sbx", MFD_CLOEXEC | MFD_ALLOW_SEALING);

    if (file < 0 || write_all(file, data, length) < 0 || lseek(file, 0, SEEK_SET) < 0 ||
        fcntl(file, F_ADD_SEALS, F_SEAL_WRITE | F_SEAL_GROW | F_SEAL_SHRINK) < 0)
        return -1;
    return take_fd(&file);
}

struct strings list_folder(int folder, const char *path)
{
    AUTO_CLOSE int place = openat(folder, path, O_PATH | O_DIRECTORY | O_CLOEXEC);
    AUTO_CLOSEDIR DIR *listing = place < 0 ? NULL : open_folder(place, ".");
    struct strings entries = {0};

    for (const struct dirent *entry; listing && (errno = 0, entry = next_entry(listing));)
        strings_add(&entries, entry->d_name);
    int cause = errno;

    strings_sort(&entries);
    errno = cause;
    return entries;
}

int close_all_but(unsigned first, const int *kept, size_t count)
{
    for (;;) {
        unsigned next = UINT_MAX;

        for (size_t i = 0; i < count; i++)
            if (kept[i] >= (int)first && (unsigned)kept[i] < next)
                next = (unsigned)kept[i];
        if (next > first && close_range(first, next - 1, 0) < 0)
            return -1;
        if (next == UINT_MAX)
            return 0;
        first = next + 1;
    }
}

int user_folder_make(const char *path)
{
    AUTO_FREE char *parent = path_parent(path);
    struct stat above;

    if (stat(parent, &above) < 0 &&
        (errno != ENOENT || user_folder_make(parent) < 0 || stat(parent, &above) < 0))
        return -1;
    /* The caller's umask might clear even the owner's permissions. */
    mode_t mask = umask(0);
    int made = mkdir(path, 0700);

    umask(mask);
    if (made < 0)
        return errno == EEXIST ? 0 : -1;
    bool shared = above.st_mode & S_IWOTH;

    return geteuid() == 0 && !shared && above.st_uid != 0 ? lchown(path, above.st_uid, above.st_gid)
                                                          : 0;
}

int rename_no_replace(int folder, const char *name, const char *new_name)
{
    if (renameat2(folder, name, folder, new_name, RENAME_NOREPLACE) == 0)
        return 0;
    /* NFS has no such flag. */
    if (errno != EINVAL)
        return -1;
    if (faccessat(folder, new_name, F_OK, AT_SYMLINK_NOFOLLOW) < 0)
        return renameat(folder, name, folder, new_name);
    errno = EEXIST;
    return -1;
}

int open_made_folder(int parent, const char *name, mode_t mode, const struct stat *model)
{
    const bool is_new = mkdirat(parent, name, mode) == 0;

    if (!is_new && errno != EEXIST)
        return -1;
    if (is_new && model)
        (void)!fchownat(parent, name, geteuid() ? (uid_t)-1 : model->st_uid, model->st_gid,
                        AT_SYMLINK_NOFOLLOW);
    if (is_new)
        (void)!fchmodat(parent, name, mode, AT_SYMLINK_NOFOLLOW);
    return openat(parent, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
}
