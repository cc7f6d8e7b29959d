#include <fcntl.h>
#include <stdlib.h>
#include <sys/pidfd.h>
#include <unistd.h>

#include "base/file.h"
#include "base/path.h"
#include "base/proc.h"
#include "observer/fixup.h"

struct fd_info {
    off_t position;
    int flags;
    bool is_locked;
};

static char *link_of(pid_t task, int fd)
{
    return fd == AT_FDCWD ? xasprintf("/proc/%d/cwd", task) : xasprintf("/proc/%d/fd/%d", task, fd);
}

static struct strings list_fds(pid_t task)
{
    AUTO_FREE char *path = xasprintf("/proc/%d/fd", task);

    return list_folder(AT_FDCWD, path);
}

static struct fd_info read_fd_info(pid_t task, int fd)
{
    AUTO_FREE char *file = xasprintf("fdinfo/%d", fd), *text = proc_read(task, file);

    return (struct fd_info){(off_t)keyed_number(text, "pos"),
                            (int)strtol(keyed_text(text, "flags") ?: "", NULL, 8),
                            keyed_text(text, "lock") != NULL};
}

/* A duplicate of the holder's descriptor, which shares its position. */
static int duplicate_fd(const struct holder *holder)
{
    AUTO_CLOSE int process = pidfd_open(holder->task->process, 0);

    return process < 0 ? -1 : pidfd_getfd(process, holder->fd, 0);
}

static ssize_t read_entries(int fd)
{
    static char entries[1 << 15];

    return getdents64(fd, entries, sizeof(entries));
}

/* The new folder lists its entries in another order, so only the start or end can be restored. */
static bool is_at_end(const struct holder *holder, off_t position)
{
    AUTO_CLOSE int fd = duplicate_fd(holder);
    ssize_t got = read_entries(fd);

    if (got > 0)
        lseek(fd, position, SEEK_SET);
    return got == 0;
}

static char *path_to_replacement(const char *folder, const char *rest)
{
    char *new_path = xasprintf("../%s/%s", path_name(folder), rest);

    for (const char *part = *rest ? rest : NULL; part; part = strchr(part + 1, '/')) {
        AUTO_FREE char *shorter = new_path;

        new_path = xasprintf("../%s", shorter);
    }
    return new_path;
}

/* Adds `holder` if it refers to `folder` or a subfolder. Returns false if it cannot be moved. */
static bool consider(struct holders *holders, const struct overlay_file *folder,
                     struct holder holder, bool can_move)
{
    AUTO_FREE char *link = link_of(holder.task->id, holder.fd);
    AUTO(overlay_file_free) struct overlay_file located = {0};
    struct stat status;

    if (stat(link, &status) < 0 || !S_ISDIR(status.st_mode) ||
        status.st_dev != folder->status.st_dev || !overlay_file_of_path(&located, link, "", true) ||
        !path_under(located.path, folder->path) || !overlay_file_is_merged(&located))
        return true;
    struct fd_info info =
        holder.fd == AT_FDCWD ? (struct fd_info){0} : read_fd_info(holder.task->id, holder.fd);

    if (!can_move || info.is_locked || (info.position && !is_at_end(&holder, info.position)))
        return false;
    holder.flags = info.flags;
    holder.was_read = info.position;
    holder.inode = status.st_ino;
    holder.new_path = path_to_replacement(folder->path, path_under(located.path, folder->path));
    holders->items = array_grow(holders->items, holders->count, sizeof(holder));
    holders->items[holders->count++] = holder;
    return true;
}

/* The one task of its process whose descriptors are examined. */
static const struct task *representative_of(const struct task *task, const struct tasks *tasks,
                                            const struct task *caller)
{
    const struct task *best = NULL;

    if (task->process == caller->process)
        return caller;
    for (const struct task *other = tasks->items; other < tasks->items + tasks->count; other++)
        if (other->process == task->process &&
            (!best || (best->state != TASK_STOPPED && other->state == TASK_STOPPED)))
            best = other;
    return best;
}

bool holders_find(struct holders *holders, const struct overlay_file *folder,
                  const struct tasks *tasks, const struct task *caller)
{
    for (struct task *task = tasks->items; task < tasks->items + tasks->count; task++) {
        bool is_traced = task->state == TASK_STOPPED || task->state == TASK_SEIZED;
        AUTO(strings_free) struct strings fds = {0};

        if (!consider(holders, folder, (struct holder){task, .fd = AT_FDCWD}, is_traced))
            return false;
        if (representative_of(task, tasks, caller) == task)
            fds = list_fds(task->id);
        for (size_t i = 0; i < fds.count; i++) {
            struct holder holder = {task, .fd = (int)strtol(fds.items[i], NULL, 10)};

            if (!consider(holders, folder, holder, is_traced || task == caller))
                return false;
        }
    }
    return true;
}

/* Threads share their current folder, so another thread may have moved it already. */
static bool is_stale(const struct holder *holder)
{
    AUTO_FREE char *link = link_of(holder->task->id, holder->fd);
    AUTO_FREE char *path = xasprintf("%s/%s", link, holder->new_path);
    struct stat held, current;

    return stat(link, &held) == 0 && stat(path, &current) == 0 && held.st_ino == holder->inode &&
           held.st_ino != current.st_ino;
}

/* SECCOMP_IOCTL_NOTIF_ADDFD takes no O_PATH descriptor, so the new one is open for reading. */
static int swap_callers_fd(const struct seccomp_notif *call, int number, const char *path,
                           int flags)
{
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC | (flags & (O_DIRECTORY | O_NONBLOCK)));

    return fd >= 0 && call_replace_fd(call, fd, number, flags & O_CLOEXEC) >= 0 ? take_fd(&fd) : -1;
}

/* The caller's descriptors are swapped from outside: gVisor's own filter may forbid dup3(). */
static void move_descriptor(const struct holder *holder, const struct seccomp_notif *call)
{
    AUTO_FREE char *link = link_of(holder->task->id, holder->fd);
    AUTO_FREE char *path = xasprintf("%s/%s", link, holder->new_path);
    AUTO_CLOSE int fd = -1;

    if (holder->task->id == (pid_t)call->pid)
        fd = swap_callers_fd(call, holder->fd, path, holder->flags);
    else if (inject_reopen(holder->task->id, holder->fd, holder->new_path, holder->flags) == 0)
        fd = duplicate_fd(holder);
    while (holder->was_read && read_entries(fd) > 0)
        continue;
}

bool holders_move(const struct holders *holders, const struct seccomp_notif *call)
{
    const struct holder *own = NULL;

    for (size_t i = 0; i < holders->count; i++) {
        const struct holder *holder = &holders->items[i];

        if (!is_stale(holder))
            continue;
        if (holder->fd != AT_FDCWD)
            move_descriptor(holder, call);
        else if (holder->task->id == (pid_t)call->pid)
            own = holder;
        else
            inject_chdir(holder->task->id, holder->new_path);
    }
    return own && is_stale(own);
}

void holders_move_caller(const struct holders *holders, const struct task *caller)
{
    for (size_t i = 0; i < holders->count; i++)
        if (holders->items[i].task == caller && holders->items[i].fd == AT_FDCWD)
            inject_chdir(caller->id, holders->items[i].new_path);
}

void holders_move_file(const struct seccomp_notif *call, const struct overlay_file *located)
{
    AUTO_FREE char *path = fd_path(located->overlay->root, located->path);
    AUTO(strings_free) struct strings fds = list_fds((pid_t)call->pid);

    for (size_t i = 0; i < fds.count && S_ISREG(located->status.st_mode); i++) {
        int number = (int)strtol(fds.items[i], NULL, 10);
        AUTO_FREE char *link = link_of((pid_t)call->pid, number);
        struct stat status;

        if (stat(link, &status) < 0 || status.st_dev != located->status.st_dev ||
            status.st_ino != located->status.st_ino)
            continue;
        struct fd_info info = read_fd_info((pid_t)call->pid, number);
        AUTO_CLOSE int fd = swap_callers_fd(call, number, path, info.flags);

        lseek(fd, info.position, SEEK_SET);
    }
}

void holders_free(struct holders *holders)
{
    for (size_t i = 0; i < holders->count; i++)
        free(holders->items[i].new_path);
    free(holders->items);
}
