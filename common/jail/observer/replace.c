/* Replacing a file or folder of an overlay with one like it that lies wholly in the private layer.
 * If that fails, all is put back. */
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/sendfile.h>
#include <unistd.h>

#include "base/file.h"
#include "changes/collect.h"
#include "jail/observer/parts.h"

enum { DEEPEST = 256, OVERFLOW_ID = 65534, KEPT_MODE = ACCESSPERMS | S_ISVTX };

/* On a file that has those times already, this does nothing but copy it up. */
static int set_times(int folder, const char *name, const struct stat *status)
{
    const struct timespec times[] = {status->st_atim, status->st_mtim};

    return utimensat(folder, name, times, AT_SYMLINK_NOFOLLOW);
}

static int copy_to_spare(int folder, const char *name, const struct stat *status)
{
    if (S_ISLNK(status->st_mode)) {
        AUTO_FREE char *target = read_link(folder, name);

        return target ? symlinkat(target, folder, SPARE_FILE) : -1;
    }
    const int flags = O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC;
    AUTO_CLOSE int from = S_ISREG(status->st_mode) ? openat(folder, name, O_RDONLY | flags) : -1;
    AUTO_CLOSE int to =
        from < 0 ? -1 : openat(folder, SPARE_FILE, O_WRONLY | O_CREAT | O_EXCL | flags, 0600);
    ssize_t moved = -1;

    while (to >= 0 && (moved = sendfile(to, from, NULL, 1 << 30)) > 0)
        continue;
    return moved < 0 ? -1 : fchmod(to, status->st_mode & ACCESSPERMS);
}

void replace_file(int folder, const char *name, const struct stat *status)
{
    if ((status->st_uid != OVERFLOW_ID && status->st_gid != OVERFLOW_ID) ||
        set_times(folder, name, status) == 0 || errno == ENOSPC ||
        faccessat(folder, SPARE_FILE, F_OK, AT_SYMLINK_NOFOLLOW) == 0)
        return;
    if (copy_to_spare(folder, name, status) < 0 || set_times(folder, SPARE_FILE, status) < 0 ||
        renameat(folder, SPARE_FILE, folder, name) < 0)
        unlinkat(folder, SPARE_FILE, 0);
}

static int move_folder(int from, const char *name, int to, const char *new_name, unsigned depth);

static int move_entry(int from, const char *name, int to, unsigned depth)
{
    struct stat status;

    if (fstatat(from, name, &status, AT_SYMLINK_NOFOLLOW) < 0)
        return -1;
    if (!S_ISDIR(status.st_mode))
        replace_file(from, name, &status);
    if (renameat(from, name, to, name) == 0)
        return 0;
    if (!S_ISDIR(status.st_mode) || (errno != EXDEV && errno != EACCES && errno != ENOTEMPTY))
        return -1;
    return depth < DEEPEST ? move_folder(from, name, to, name, depth + 1) : -1;
}

static int move_entries(int from, const char *name, int to, const char *new_name, unsigned depth)
{
    AUTO_CLOSEDIR DIR *listing = open_folder(from, name);
    AUTO_CLOSE int target = openat(to, new_name, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    AUTO(strings_free) struct strings names = {0};

    if (!listing || target < 0)
        return -1;
    /* An overlay reads the whole folder again after each change. */
    for (const struct dirent *entry; (entry = next_entry(listing));)
        strings_add(&names, entry->d_name);
    for (size_t i = 0; i < names.count; i++)
        if (move_entry(dirfd(listing), names.items[i], target, depth) < 0)
            return -1;
    return 0;
}

/* Moves what a folder holds into another, which may exist, and removes it. No step destroys
 * anything, so the same in the other direction undoes a failure. */
static int move_folder(int from, const char *name, int to, const char *new_name, unsigned depth)
{
    struct stat status;

    if (fstatat(from, name, &status, AT_SYMLINK_NOFOLLOW) < 0 ||
        (mkdirat(to, new_name, S_IRWXU) < 0 && errno != EEXIST))
        return -1;
    const mode_t mode = status.st_mode & KEPT_MODE;
    bool is_closed = (mode & S_IRWXU) != S_IRWXU;

    (void)!fchmodat(to, new_name, S_IRWXU, 0);
    if (is_closed)
        (void)!fchmodat(from, name, mode | S_IRWXU, 0);
    int result = move_entries(from, name, to, new_name, depth);

    if (result == 0)
        result = unlinkat(from, name, AT_REMOVEDIR);
    if (result < 0 && is_closed)
        (void)!fchmodat(from, name, mode, 0);
    (void)!fchmodat(to, new_name, mode, 0);
    set_times(to, new_name, &status);
    return result;
}

void replace_folder(int folder, const char *name, struct stat *status)
{
    struct statx mount;

    if (statx(folder, name, AT_SYMLINK_NOFOLLOW, 0, &mount) < 0 ||
        (mount.stx_attributes & STATX_ATTR_MOUNT_ROOT))
        return;
    /* Once it has been copied up, a folder with a part of the host's has a link count of 1. */
    if (status->st_nlink != 1 && (set_times(folder, name, status) < 0 ||
                                  fstatat(folder, name, status, AT_SYMLINK_NOFOLLOW) < 0))
        return;
    if (status->st_nlink != 1 || mkdirat(folder, SPARE_FILE, S_IRWXU) < 0)
        return;
    bool marked = symlinkat(name, folder, SPARE_MARK) == 0;

    /* Where the layer can keep no extended attributes, not even a new folder can be renamed. */
    if (!marked || renameat2(folder, SPARE_FILE, folder, SPARE_FOLDER, RENAME_NOREPLACE) < 0)
        unlinkat(folder, SPARE_FILE, AT_REMOVEDIR);
    else if (move_folder(folder, name, folder, SPARE_FOLDER, 0) < 0 ||
             renameat(folder, SPARE_FOLDER, folder, name) < 0)
        marked = move_folder(folder, SPARE_FOLDER, folder, name, 0) == 0;
    if (marked)
        unlinkat(folder, SPARE_MARK, 0);
}
