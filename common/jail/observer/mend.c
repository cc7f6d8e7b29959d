/* An overlay in a user namespace can rename no folder of the host's (EXDEV), and can change no
 * file whose owner or group is not mapped (EOVERFLOW). Just before such a call, the folder or
 * file is replaced with one like it that lies wholly in the private layer. If that fails, all is
 * put back, and the call fails as it would have. */
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/sendfile.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/file.h"
#include "base/path.h"
#include "jail/observer/parts.h"

#define SPARE_FILE ".sbx-new-file"
#define SPARE_FOLDER ".sbx-new-folder"

enum { DEEPEST = 256, OVERFLOW_ID = 65534, KEPT_MODE = ACCESSPERMS | S_ISVTX };

static struct {
    dev_t *devices; /* of the overlays */
    size_t count;
    bool has_foreign;
    bool reads_count;
} overlays;

/* A descriptor stays with the file that it was opened on, so it counts if it may be used for a
 * change. That is how a mode is set without following a link, and how gVisor does everything. */
static bool changes_file(enum use use)
{
    return use == USE_WRITE || use == USE_OUTPUT || use == USE_LINK || use == USE_HANDLE ||
           use >= USE_OPEN || (use == USE_READ && overlays.reads_count);
}

void mend_prepare(const struct jail_plan *plan)
{
    struct stat status;

    overlays.reads_count = plan->nests;
    for (size_t i = 0; i < plan->view->count; i++) {
        if (!plan->view->nodes[i].copied || fstat(plan->sources.trees[i], &status) < 0)
            continue;
        overlays.devices = array_grow(overlays.devices, overlays.count, sizeof(dev_t));
        overlays.devices[overlays.count++] = status.st_dev;
        overlays.has_foreign |= plan->view->nodes[i].foreign;
    }
}

bool mend_needs(const struct path_argument *argument)
{
    return argument->use == USE_MOVE || (overlays.has_foreign && changes_file(argument->use));
}

static bool is_in_overlay(int folder)
{
    struct stat status;
    bool known = fstat(folder, &status) == 0;

    for (size_t i = 0; known && i < overlays.count; i++)
        if (overlays.devices[i] == status.st_dev)
            return true;
    return false;
}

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

static void adopt(int folder, const char *name, const struct stat *status)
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
        adopt(from, name, &status);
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

static void lift(int folder, const char *name, struct stat *status)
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
    /* Where the layer can keep no extended attributes, not even a new folder can be renamed. */
    if (renameat2(folder, SPARE_FILE, folder, SPARE_FOLDER, RENAME_NOREPLACE) < 0)
        unlinkat(folder, SPARE_FILE, AT_REMOVEDIR);
    else if (move_folder(folder, name, folder, SPARE_FOLDER, 0) < 0 ||
             renameat(folder, SPARE_FOLDER, folder, name) < 0)
        move_folder(folder, SPARE_FOLDER, folder, name, 0);
}

void mend_file(const struct seccomp_notif *call, const struct path_argument *argument,
               const struct named_file *file)
{
    bool exchanges = call->data.nr == SYS_renameat2 && (call->data.args[4] & RENAME_EXCHANGE);
    bool moves = file->use == USE_MOVE && (!argument->is_target || exchanges);
    const char *name = path_name(file->rest);
    struct stat status;

    if ((!moves && !(overlays.has_foreign && changes_file(file->use))) || !*name ||
        streq(name, ".") || streq(name, ".."))
        return;
    AUTO_FREE char *parent = xasprintf("%s/%.*s", file->base, (int)(name - file->rest), file->rest);
    AUTO_CLOSE int folder = open(parent, O_PATH | O_DIRECTORY | O_CLOEXEC);

    if (folder < 0 || !is_in_overlay(folder) ||
        fstatat(folder, name, &status, AT_SYMLINK_NOFOLLOW) < 0)
        return;
    if (!S_ISDIR(status.st_mode))
        adopt(folder, name, &status);
    else if (moves)
        lift(folder, name, &status);
}
