/* A rename of one of the host's folders. The folder is replaced while every other task is stopped,
 * so to the sandbox the replacement and the rename each happen at one instant. */
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#include "base/file.h"
#include "base/path.h"
#include "observer/fixup.h"

/* The kernel's internal errno for restarting a call. It takes effect when the task is stopped. */
enum { ERESTARTNOINTR = 513 };

/* How long a rename waits for a task that is in the way, and between its tries. */
#define TIMEOUT (2 * SECOND)
#define PAUSE (2 * MILLISECOND)

/* The caller whose call is being restarted, and until when. */
static struct {
    pid_t task;
    usec_t until;
} waiting;

struct renaming {
    const struct seccomp_notif *call;
    const struct overlay_file *folders[2];
    size_t count;
};

static int copy_up_tree(const struct seccomp_notif *call, const struct overlay_file *folder,
                        unsigned depth);

static int copy_up_entry(const struct seccomp_notif *call, struct overlay_file *located,
                         unsigned depth)
{
    struct statx mount;

    if (statx(located->overlay->root, located->path, AT_SYMLINK_NOFOLLOW, 0, &mount) < 0 ||
        fstatat(located->overlay->root, located->path, &located->status, AT_SYMLINK_NOFOLLOW) < 0)
        return -1;
    /* A mount, as from --hide, cannot be moved, and EXDEV would make mv copy what it shows. */
    if ((mount.stx_attributes & STATX_ATTR_MOUNT_ROOT) || depth > FIXUP_DEEPEST) {
        errno = EBUSY;
        return -1;
    }
    if (S_ISDIR(located->status.st_mode))
        return overlay_file_is_merged(located) ? copy_up_tree(call, located, depth) : 0;
    if (!overlay_file_is_untouched(located))
        return 0;
    return prepare_for_change(call, located) < 0 ||
                   (overlay_file_is_untouched(located) && overlay_file_copy_up(located) < 0)
               ? -1
               : 0;
}

/* The slow part, which needs disk space but makes no visible change. A folder that its owner cannot
 * list is left to replace_folder(), which changes its mode. */
static int copy_up_tree(const struct seccomp_notif *call, const struct overlay_file *folder,
                        unsigned depth)
{
    if ((folder->status.st_mode & (S_IRUSR | S_IXUSR)) != (S_IRUSR | S_IXUSR))
        return 0;
    AUTO(strings_free) struct strings names = list_folder(folder->overlay->root, folder->path);

    if (errno)
        return -1;
    for (size_t i = 0; i < names.count; i++) {
        AUTO(overlay_file_free)
        struct overlay_file located = {folder->overlay,
                                       .path = xasprintf("%s/%s", folder->path, names.items[i])};

        if (copy_up_entry(call, &located, depth + 1) < 0)
            return -1;
    }
    return 0;
}

/* Returns an errno, or 0. */
static int replace_all(const struct renaming *renaming)
{
    for (size_t i = 0; i < renaming->count; i++)
        if (copy_up_tree(renaming->call, renaming->folders[i], 0) < 0 ||
            replace_folder(renaming->folders[i]) < 0)
            return errno;
    return 0;
}

/* Answers the call, and has the caller stop on its way out of it. */
static bool answer_and_stop(const struct seccomp_notif *call, struct task *caller, int number)
{
    task_interrupt(caller);
    call_answer(call, number);
    return task_await(caller);
}

/* For an obstacle that may go away, such as a task in the middle of listing the folder. */
static void try_again(const struct seccomp_notif *call, struct task *caller)
{
    if (waiting.task != (pid_t)call->pid || now() > waiting.until + TIMEOUT) {
        waiting.task = (pid_t)call->pid;
        waiting.until = deadline_in(TIMEOUT);
    }
    if (!caller || caller->state != TASK_SEIZED || now() > waiting.until) {
        waiting.task = 0;
        call_answer(call, EBUSY);
        return;
    }
    answer_and_stop(call, caller, ERESTARTNOINTR);
    thaw();
    usleep(PAUSE);
}

static void replace_and_answer(const struct renaming *renaming)
{
    const struct seccomp_notif *call = renaming->call;
    const struct tasks *tasks = freeze((pid_t)call->pid);
    struct task *caller = frozen_task((pid_t)call->pid);
    AUTO(holders_free) struct holders holders = {0};
    bool is_ready = tasks && caller;

    for (size_t i = 0; i < renaming->count; i++)
        is_ready = is_ready && holders_find(&holders, renaming->folders[i], tasks, caller);
    if (!is_ready) {
        try_again(call, caller);
        return;
    }
    int number = replace_all(renaming);

    waiting.task = 0;
    if (!holders_move(&holders, call))
        call_answer(call, number);
    else if (answer_and_stop(call, caller, number ?: ERESTARTNOINTR))
        holders_move_caller(&holders, caller);
}

/* The mount of the folder that holds the file, if the caller may write there; or else 0. */
static uint64_t writable_mount(const struct named_file *file)
{
    const char *name = path_name(file->rest);
    AUTO_FREE char *parent = xasprintf("%s/%.*s", file->base, (int)(name - file->rest), file->rest);
    struct statx status;

    if (!*name || streq(name, ".") || streq(name, "..") ||
        faccessat(AT_FDCWD, parent, W_OK | X_OK, AT_EACCESS) < 0 ||
        statx(AT_FDCWD, parent, 0, STATX_MNT_ID, &status) < 0)
        return 0;
    return status.stx_mnt_id;
}

/* Replacing a folder is costly, so skip it for a rename that the kernel refuses anyway. */
static bool reaches_overlay(const struct named_file *source, const struct named_file *target,
                            const struct overlay_file *from, const struct overlay_file *to,
                            uint64_t flags)
{
    uint64_t mount = writable_mount(source);

    if (!mount || mount != writable_mount(target) || (to->path && streq(from->path, to->path)))
        return false;
    if (flags & RENAME_EXCHANGE)
        return to->path && !path_under(to->path, from->path) && !path_under(from->path, to->path);
    return !to->path || (S_ISDIR(to->status.st_mode) && !(flags & RENAME_NOREPLACE) &&
                         !path_under(to->path, from->path));
}

static bool has_entries(const struct overlay_file *folder)
{
    AUTO_CLOSEDIR DIR *listing = open_folder(folder->overlay->root, folder->path);

    return listing && next_entry(listing);
}

/* Prepares one side of the rename that is to move. Returns an errno, or 0. */
static int add_side(struct renaming *renaming, const struct overlay_file *located)
{
    if (S_ISDIR(located->status.st_mode)) {
        if (overlay_file_is_merged(located))
            renaming->folders[renaming->count++] = located;
        return 0;
    }
    bool failed =
        overlay_file_is_untouched(located) && prepare_for_change(renaming->call, located) < 0;

    return failed && (errno == ENOSPC || errno == EDQUOT) ? errno : 0;
}

/* A rename between two links of one file should do nothing. The overlay answers ESTALE if a link
 * was made after the file had been copied up, since it gives that link an inode of its own. */
static bool are_links_of_one_file(const struct overlay_file *from, const struct overlay_file *to)
{
    struct stat one, other;

    return to->path && from->overlay == to->overlay && !S_ISDIR(from->status.st_mode) &&
           from->status.st_nlink > 1 && from->status.st_ino != to->status.st_ino &&
           fstatat(from->overlay->upper, from->path, &one, AT_SYMLINK_NOFOLLOW) == 0 &&
           fstatat(to->overlay->upper, to->path, &other, AT_SYMLINK_NOFOLLOW) == 0 &&
           one.st_ino == other.st_ino;
}

void fix_up_rename(const struct seccomp_notif *call, const struct named_file *source,
                   const struct named_file *target, uint64_t flags)
{
    AUTO(overlay_file_free) struct overlay_file from = {0};
    AUTO(overlay_file_free) struct overlay_file to = {0};
    struct renaming renaming = {.call = call};
    int number = 0;

    if (overlay_file_of_path(&from, source->base, source->rest, false)) {
        overlay_file_of_path(&to, target->base, target->rest, false);
        number = add_side(&renaming, &from);
    }
    if (to.path && (flags & RENAME_EXCHANGE))
        number = number ?: add_side(&renaming, &to);
    else if (to.path && !S_ISDIR(to.status.st_mode) && overlay_file_is_untouched(&to))
        record_origin(&to);

    if (!(flags & RENAME_NOREPLACE) && are_links_of_one_file(&from, &to))
        call_skip(call);
    else if (number || !renaming.count || !reaches_overlay(source, target, &from, &to, flags))
        call_answer(call, number);
    else if (to.path && !(flags & RENAME_EXCHANGE) && has_entries(&to))
        call_answer(call, ENOTEMPTY);
    else
        replace_and_answer(&renaming);
    thaw();
}
