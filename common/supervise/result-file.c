#include "supervise/result-file.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "base/path.h"
#include "base/strings.h"
#include "base/units.h"

/* The descriptor that a path such as /dev/stdout names, or -1. Any other link is replaced. */
static int descriptor_named(const char *path)
{
    const char *digits = after_prefix(path, "/dev/fd/") ?: after_prefix(path, "/proc/self/fd/");
    struct error ignored;
    uint64_t number;

    if (streq(path, "/dev/stdout"))
        return STDOUT_FILENO;
    if (streq(path, "/dev/stderr"))
        return STDERR_FILENO;
    return digits && parse_count(digits, &number, &ignored) == 0 && number <= INT_MAX ? (int)number
                                                                                      : -1;
}

static int open_target(struct result_file *file)
{
    AUTO_FREE char *parent = path_parent(file->path);
    AUTO_CLOSE int folder = open(parent, O_PATH | O_DIRECTORY | O_CLOEXEC);
    const char *name = path_name(file->path);
    struct stat status;

    if (folder < 0 || fstat(folder, &status) < 0)
        return -1;
    file->folder_mode = status.st_mode;
    if (fstatat(folder, *name ? name : ".", &status, AT_SYMLINK_NOFOLLOW) == 0) {
        file_stamp(&status, file->stamp);
        if (!S_ISREG(status.st_mode) && !S_ISLNK(status.st_mode))
            return file->stream = openat(folder, *name ? name : ".",
                                         O_WRONLY | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    } else if (errno != ENOENT) {
        return -1;
    }
    if (faccessat(folder, ".", W_OK | X_OK, AT_EACCESS) < 0)
        return -1;
    return file->folder = take_fd(&folder);
}

int result_file_open(struct result_file *file, const char *path, struct error *error)
{
    int named = descriptor_named(path);

    file->path = path;
    if (named >= 0)
        file->stream = fcntl(named, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
    if ((named >= 0 ? file->stream : open_target(file)) < 0)
        return fail_errno(error, "cannot write '%s'", path);
    return 0;
}

/* The sandbox may have removed our permissions on the folder, to keep its own file in place. */
static void restore_folder_mode(const struct result_file *file)
{
    AUTO_FREE char *link = xasprintf("/proc/self/fd/%d", file->folder);
    struct stat status;

    if (fstat(file->folder, &status) == 0 && (file->folder_mode & ~status.st_mode & S_IRWXU))
        chmod(link, file->folder_mode & ~S_IFMT);
}

static int put_in_place(struct result_file *file)
{
    const char *name = path_name(file->path), *temporary = file->draft.temporary;

    if (file->is_precious && fsync(file->draft.fd) < 0)
        return -1;
    if (atomic_commit(&file->draft, name) == 0)
        return 0;
    /* A folder that the sandbox made there is moved aside, and removed if it is empty. */
    if (errno != EISDIR ||
        renameat2(file->folder, temporary, file->folder, name, RENAME_EXCHANGE) < 0)
        return -1;
    unlinkat(file->folder, temporary, AT_REMOVEDIR);
    return 0;
}

int result_file_begin(struct result_file *file, struct error *error)
{
    if (file->folder < 0)
        return file->stream;
    restore_folder_mode(file);
    if (atomic_open(&file->draft, file->folder, 0666) < 0)
        return fail_errno(error, "cannot write '%s'", file->path);
    return file->draft.fd;
}

static bool is_spared(const struct result_file *file, int folder)
{
    char stamp[SEAL_SIZE];
    struct stat status;

    if (!file->is_precious ||
        fstatat(folder, path_name(file->path), &status, AT_SYMLINK_NOFOLLOW) < 0)
        return false;
    file_stamp(&status, stamp);
    return streq(stamp, file->stamp);
}

int result_file_finish(struct result_file *file, bool whole, struct error *error)
{
    const bool done =
        whole && (file->folder < 0 ? close(take_fd(&file->stream)) : put_in_place(file)) == 0;

    if (whole && !done)
        fail_errno(error, "cannot write '%s'", file->path);
    atomic_discard(&file->draft);
    /* Better no result file than one that the sandbox may have forged. */
    if (!done && file->folder >= 0 && !is_spared(file, file->folder))
        unlinkat(file->folder, path_name(file->path), 0);
    close_fd(&file->stream);
    close_fd(&file->folder);
    return done ? 0 : -1;
}

int result_file_publish(struct result_file *file, const char *text, struct error *error)
{
    if (file->stream < 0 && file->folder < 0)
        return 0;
    int fd = result_file_begin(file, error);
    bool whole = fd >= 0 && write_all(fd, text, strlen(text)) == 0;

    if (fd >= 0 && !whole)
        fail_errno(error, "cannot write '%s'", file->path);
    return result_file_finish(file, whole, error);
}
