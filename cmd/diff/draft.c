#include "cmd/diff/draft.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/file.h"
#include "base/path.h"
#include "base/signals.h"
#include "base/xattrs.h"
#include "cmd/diff/content.h"
#include "cmd/diff/repository.h"

struct drafter {
    struct applier *applier;
    const struct changeset *set;
    struct timespec *times; /* for each change */
    size_t *written; /* for each origin of hard links: 1 + the change that wrote its content */

    /* The folder within a draft that was last written to: its change, and its descriptor. */
    size_t folder_index;
    int folder;
};

/* One change, and where its new file is written. */
struct site {
    size_t index;
    const struct change *change;
    const struct apply_step *step;
    int parent;
    const char *name;
    uid_t owner; /* for the new file; this and `group` may be -1 */
    gid_t group;
};

char *draft_name(const struct applier *applier, size_t index)
{
    return xasprintf("%s.%zu", applier->prefix, index);
}

int applier_open_parent(struct applier *applier, const char *path)
{
    AUTO_FREE char *folder = path_parent(path);

    if (applier->parent >= 0 && streq(folder, applier->parent_path))
        return applier->parent;
    close_fd(&applier->parent);
    free(applier->parent_path);
    applier->parent_path = take_pointer(&folder);
    return applier->parent = open_parent(applier->review->root, path);
}

mode_t make_writable(int folder)
{
    struct stat status;

    if (geteuid() == 0 || fstat(folder, &status) < 0 || (status.st_mode & S_IWUSR) ||
        fchmodat(folder, ".", (status.st_mode & ALLPERMS) | S_IWUSR, 0) < 0)
        return 0;
    return status.st_mode;
}

void restore_mode(int folder, mode_t mode)
{
    int saved = errno;

    if (mode)
        (void)!fchmodat(folder, ".", mode & ALLPERMS, 0);
    errno = saved;
}

int set_folder_mode(int parent, const char *name, mode_t mode)
{
    struct stat status;

    if (fstatat(parent, name, &status, AT_SYMLINK_NOFOLLOW) < 0)
        return -1;
    if (!S_ISDIR(status.st_mode)) {
        errno = ESTALE;
        return -1;
    }
    if ((status.st_mode & ACCESSPERMS) == mode)
        return 0;
    return fchmodat(parent, name, (status.st_mode & (S_ISGID | S_ISVTX)) | mode,
                    AT_SYMLINK_NOFOLLOW);
}

static int by_time(const void *one, const void *other, void *changes)
{
    const struct change *items = changes;

    return compare_times(items[*(const size_t *)one].after.modified,
                         items[*(const size_t *)other].after.modified);
}

/* Files that the sandbox wrote get the current time, so that make takes nothing that the host has
 * built meanwhile for newer. They keep their order, so that what the sandbox built stays up to
 * date. A time before the run or in the future was set on purpose, and is kept. */
static struct timespec *choose_times(const struct changeset *set)
{
    struct timespec *times = xcalloc(set->count, sizeof(*times)), next;
    const struct timespec first = to_timespec(set->began > SECOND ? set->began - SECOND : 0);
    const struct timespec last = to_timespec(clock_read(CLOCK_REALTIME));
    AUTO_FREE size_t *order = xcalloc(set->count, sizeof(*order));
    size_t count = 0;

    for (size_t i = 0; i < set->count; i++) {
        times[i] = set->items[i].after.modified;
        if (!times[i].tv_sec && !times[i].tv_nsec)
            times[i].tv_nsec = UTIME_NOW;
        else if (compare_times(times[i], first) >= 0 && compare_times(times[i], last) <= 0)
            order[count++] = i;
    }
    qsort_r(order, count, sizeof(*order), by_time, set->items);
    clock_gettime(CLOCK_REALTIME_COARSE, &next);
    for (size_t i = 0; i < count; i++) {
        if (i && by_time(&order[i - 1], &order[i], set->items) && ++next.tv_nsec == 1000 * SECOND)
            next = (struct timespec){next.tv_sec + 1, 0};
        times[order[i]] = next;
    }
    return times;
}

/* A failure counts only for root: other users cannot set a group that they are not in. */
static int set_owner(const struct site *site, int at, const char *name)
{
    if ((site->owner == (uid_t)-1 && site->group == (gid_t)-1) ||
        fchownat(at, name, site->owner, site->group, AT_SYMLINK_NOFOLLOW | AT_EMPTY_PATH) == 0)
        return 0;
    return geteuid() == 0 ? -1 : 0;
}

/* Opens the folder that holds a change's draft, and sets `name` to the draft's name there. */
static int open_drafted_parent(const struct drafter *drafter, size_t index, char **name)
{
    size_t top = drafter->applier->steps[index].top;
    const char *top_path = drafter->set->items[top].path, *path = drafter->set->items[index].path;
    AUTO_CLOSE int parent = open_parent(drafter->applier->review->root, top_path);
    AUTO_FREE char *draft = draft_name(drafter->applier, top);

    *name = top == index ? xstrdup(draft) : xstrdup(path_name(path));
    if (top == index || parent < 0)
        return take_fd(&parent);
    AUTO_CLOSE int folder = openat(parent, draft, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);

    return folder < 0 ? -1 : open_parent(folder, path_under(path, top_path));
}

static size_t *written_slot(const struct drafter *drafter, const struct site *site)
{
    size_t origin = site->change->origin;

    return &drafter->written[origin == NO_CHANGE ? site->index : origin];
}

/* Links only to files that this run wrote: a host file may have links outside the folder. */
static bool draft_hard_link(const struct drafter *drafter, const struct site *site)
{
    size_t written = *written_slot(drafter, site);
    AUTO_FREE char *name = NULL;
    struct stat status;

    if (!written)
        return false;
    AUTO_CLOSE int parent = open_drafted_parent(drafter, written - 1, &name);

    return fstatat(parent, name, &status, AT_SYMLINK_NOFOLLOW) == 0 && S_ISREG(status.st_mode) &&
           (site->owner == (uid_t)-1 || site->owner == status.st_uid) &&
           linkat(parent, name, site->parent, site->name, 0) == 0;
}

/* A replaced file keeps the attributes that the host gave it, such as an ACL. */
static int draft_xattrs(const struct site *site)
{
    const struct file_info *after = &site->change->after;
    bool replaces = site->step->present == after->type;

    if (!replaces && !after->xattrs)
        return 0;
    AUTO_FREE char *old = fd_path(site->parent, path_name(site->change->path));
    AUTO_FREE char *draft = fd_path(site->parent, site->name);

    if (replaces)
        xattrs_copy(old, draft);
    return after->xattrs ? xattrs_write(draft, after->xattrs) : 0;
}

static int draft_file(const struct drafter *drafter, const struct site *site)
{
    const struct review *review = drafter->applier->review;
    const struct timespec times[] = {{.tv_nsec = UTIME_OMIT}, drafter->times[site->index]};

    if (draft_hard_link(drafter, site))
        return 0;
    AUTO_CLOSE int fd = openat(site->parent, site->name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC,
                               S_IRUSR | S_IWUSR);

    if (fd < 0 ||
        (changeset_hidden(&review->set, site->change->path)->count
             ? repository_write_index(review, site->change, fd)
             : content_copy(review, site->change, fd)) < 0 ||
        draft_xattrs(site) < 0 || set_owner(site, fd, "") < 0 ||
        fchmod(fd, site->change->after.mode) < 0 || futimens(fd, times) < 0)
        return -1;
    *written_slot(drafter, site) = site->index + 1;
    /* A network file system may report a full disk only at close(). */
    return close(take_fd(&fd));
}

static int draft_entry(const struct drafter *drafter, const struct site *site)
{
    const struct file_info *after = &site->change->after;

    if (after->type == TYPE_FILE)
        return draft_file(drafter, site);
    if (after->type == TYPE_LINK && symlinkat(after->target, site->parent, site->name) < 0)
        return -1;
    if (after->type == TYPE_SPECIAL &&
        (mkfifoat(site->parent, site->name, 0) < 0 ||
         fchmodat(site->parent, site->name, after->mode, AT_SYMLINK_NOFOLLOW) < 0))
        return -1;
    /* A folder stays accessible to its owner until finish_folders() sets its mode. */
    if (after->type == TYPE_FOLDER &&
        (mkdirat(site->parent, site->name, after->mode | S_IRWXU) < 0 ||
         set_folder_mode(site->parent, site->name, after->mode | S_IRWXU) < 0 ||
         draft_xattrs(site) < 0))
        return -1;
    return set_owner(site, site->parent, site->name);
}

/* Like applier_open_parent(), but makes missing folders, which only --force needs. */
static int make_parent(struct applier *applier, const char *path)
{
    int parent = applier_open_parent(applier, path);
    struct stat status;

    if (parent >= 0 || errno != ENOENT || path_name(path) == path)
        return parent;
    AUTO_FREE char *folder = path_parent(path);
    const char *name = path_name(folder);
    int above = make_parent(applier, folder);

    if (above < 0 || fstat(above, &status) < 0 || mkdirat(above, name, ACCESSPERMS) < 0)
        return -1;
    strings_add(&applier->made, folder);
    if (geteuid() == 0 &&
        fchownat(above, name, status.st_uid, status.st_gid, AT_SYMLINK_NOFOLLOW) < 0)
        return -1;
    return applier_open_parent(applier, path);
}

static int record_disk(struct applier *applier, int folder, dev_t device)
{
    struct stat status;

    for (size_t i = 0; i < applier->disk_count; i++)
        if (fstat(applier->disks[i], &status) == 0 && status.st_dev == device)
            return 0;
    int fd = openat(folder, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);

    if (fd < 0)
        return -1;
    applier->disks = array_grow(applier->disks, applier->disk_count, sizeof(int));
    applier->disks[applier->disk_count++] = fd;
    return 0;
}

static int draft_in(const struct drafter *drafter, struct site *site, const struct stat *folder)
{
    const struct apply_step *step = site->step;
    bool root = geteuid() == 0;

    site->owner = !root ? (uid_t)-1 : step->owned ? step->owner : folder->st_uid;
    site->group = step->owned ? step->group : root ? folder->st_gid : (gid_t)-1;
    return draft_entry(drafter, site);
}

static int draft_top(const struct drafter *drafter, struct site *site)
{
    AUTO_FREE char *name = draft_name(drafter->applier, site->index);
    struct stat folder;

    site->name = name;
    site->parent = make_parent(drafter->applier, site->change->path);
    if (site->parent < 0 || fstat(site->parent, &folder) < 0 ||
        record_disk(drafter->applier, site->parent, folder.st_dev) < 0)
        return -1;
    if (!step_creates(site->step, site->change))
        return 0;
    mode_t mode = make_writable(site->parent);
    int result = draft_in(drafter, site, &folder);

    restore_mode(site->parent, mode);
    return result;
}

static int draft_beneath(struct drafter *drafter, struct site *site)
{
    AUTO_FREE char *name = NULL;
    const char *above = drafter->set->items[site->change->above].path;
    bool is_direct = !strchr(path_under(site->change->path, above), '/');
    struct stat folder;

    if (!is_direct || drafter->folder_index != site->change->above) {
        close_fd(&drafter->folder);
        drafter->folder = open_drafted_parent(drafter, site->index, &name);
        drafter->folder_index = is_direct ? site->change->above : NO_CHANGE;
    }
    site->parent = drafter->folder;
    site->name = path_name(site->change->path);
    return site->parent < 0 || fstat(site->parent, &folder) < 0 ? -1
                                                                : draft_in(drafter, site, &folder);
}

static bool is_interrupted(void)
{
    struct sigaction action;
    sigset_t pending;

    sigpending(&pending);
    for (int number = 1; !sigisemptyset(&pending) && number < SIGRTMIN; number++)
        if (sigismember(&pending, number) && signal_asks_to_end(number) &&
            sigaction(number, NULL, &action) == 0 && action.sa_handler != SIG_IGN)
            return true;
    return false;
}

static int draft_change(struct drafter *drafter, size_t index, struct error *error)
{
    struct site site = {index, &drafter->set->items[index],
                        .step = &drafter->applier->steps[index]};

    if (site.step->state != STEP_PENDING ||
        (site.step->top != index && !step_creates(site.step, site.change)))
        return 0;
    if (is_interrupted())
        return fail(error, "interrupted");
    if ((site.step->top == index ? draft_top(drafter, &site) : draft_beneath(drafter, &site)) == 0)
        return 0;
    if (errno == ESTALE && site.change->after.type == TYPE_FILE)
        return content_failed(site.change, error);
    return fail_errno(error, "cannot write '%s'", site.change->path);
}

int drafts_write(struct applier *applier, struct error *error)
{
    const struct changeset *set = &applier->review->set;
    AUTO_FREE struct timespec *times = choose_times(set);
    AUTO_FREE size_t *written = xcalloc(set->count, sizeof(*written));
    struct drafter drafter = {applier, set, times, written, NO_CHANGE, -1};
    int result = 0;

    for (size_t i = 0; i < set->count && result == 0; i++)
        result = draft_change(&drafter, i, error);
    close_fd(&drafter.folder);
    /* Otherwise the sync would write the spool to the disk too. */
    if (result == 0 && applier->review->spool >= 0)
        (void)!ftruncate(applier->review->spool, 0);
    return result;
}

int applier_sync(const struct applier *applier, struct error *error)
{
    for (size_t i = 0; i < applier->disk_count; i++)
        if (syncfs(applier->disks[i]) < 0)
            return fail_errno(error, "cannot write the changes to the disk");
    return 0;
}
