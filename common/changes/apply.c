#include "changes/apply.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>

#include "base/file.h"
#include "base/path.h"
#include "changes/plan.h"
#include "changes/spool.h"

struct applier {
    const struct review *review;
    struct step *steps;
    size_t *written; /* for an origin of hard links: 1 + the change that put its content down */
    char *draft;     /* the name of a node until it is whole */
};

/* One change, and the open folder that it lands in. */
struct site {
    const struct applier *applier;
    size_t index;
    const struct change *change;
    struct step *step;
    int parent;
    const char *name;
    uid_t owner; /* that the new node gets; either may be -1 */
    gid_t group;
};

/* Returns -1 with errno. ESTALE stands for a change by the host since the plan was made. */
typedef int action(const struct site *site);

static int check_untouched(const struct site *site)
{
    const struct step *step = site->step;
    struct stat status;

    if (fstatat(site->parent, site->name, &status, AT_SYMLINK_NOFOLLOW) < 0)
        return errno == ENOENT ? 0 : -1;
    if (step->present == NODE_FOLDER
            ? S_ISDIR(status.st_mode)
            : step->present != NODE_NONE && status.st_ino == step->inode &&
                  status.st_size == step->size && status.st_mtim.tv_sec == step->modified.tv_sec &&
                  status.st_mtim.tv_nsec == step->modified.tv_nsec)
        return 0;
    errno = ESTALE;
    return -1;
}

static int remove_present(const struct site *site)
{
    int flags = site->step->present == NODE_FOLDER ? AT_REMOVEDIR : 0;

    if (check_untouched(site) < 0 ||
        (unlinkat(site->parent, site->name, flags) < 0 && errno != ENOENT))
        return -1;
    site->step->present = NODE_NONE;
    return 0;
}

/* Keeps the setgid and sticky bits that the host gave the folder. */
static int set_folder_mode(int parent, const char *name, mode_t mode)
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

/* Only root must succeed: another user cannot keep a group that is not theirs. */
static int give_away(const struct site *site, int at, const char *name)
{
    if (fchownat(at, name, site->owner, site->group, AT_SYMLINK_NOFOLLOW | AT_EMPTY_PATH) < 0)
        return geteuid() == 0 ? -1 : 0;
    return 0;
}

static size_t *written_slot(const struct site *site)
{
    size_t origin = site->change->origin;

    return &site->applier->written[origin == NO_CHANGE ? site->index : origin];
}

/* Links only to what this run wrote: a file of the host's may have names outside the folder. */
static bool draft_hard_link(const struct site *site)
{
    const struct review *review = site->applier->review;
    size_t written = *written_slot(site);
    struct stat status;

    if (!written)
        return false;
    const char *path = review->set.items[written - 1].path;
    AUTO_CLOSE int parent = open_parent(review->root, path);

    return fstatat(parent, path_name(path), &status, AT_SYMLINK_NOFOLLOW) == 0 &&
           S_ISREG(status.st_mode) && (site->owner == (uid_t)-1 || site->owner == status.st_uid) &&
           linkat(parent, path_name(path), site->parent, site->applier->draft, 0) == 0;
}

static int draft_file(const struct site *site)
{
    if (draft_hard_link(site))
        return 0;
    AUTO_CLOSE int fd = openat(site->parent, site->applier->draft,
                               O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, S_IRUSR | S_IWUSR);

    if (fd < 0 || spool_copy(site->applier->review->spool, site->change, fd) < 0 ||
        give_away(site, fd, "") < 0 || fchmod(fd, site->change->after.mode) < 0)
        return -1;
    *written_slot(site) = site->index + 1;
    /* A network file system may say only now that it is full. */
    return close(take_fd(&fd));
}

static int draft_node(const struct site *site)
{
    const struct node *after = &site->change->after;
    const char *draft = site->applier->draft;

    if (after->type == NODE_FILE)
        return draft_file(site);
    if (after->type == NODE_LINK && symlinkat(after->target, site->parent, draft) < 0)
        return -1;
    /* It stays open to its owner until it has been filled. */
    if (after->type == NODE_FOLDER &&
        (mkdirat(site->parent, draft, after->mode | S_IRWXU) < 0 ||
         set_folder_mode(site->parent, draft, after->mode | S_IRWXU) < 0))
        return -1;
    return give_away(site, site->parent, draft);
}

static void discard_draft(const struct site *site)
{
    int saved = errno;

    if (unlinkat(site->parent, site->applier->draft, 0) < 0 && errno == EISDIR)
        unlinkat(site->parent, site->applier->draft, AT_REMOVEDIR);
    errno = saved;
}

static int put_new(const struct site *site)
{
    discard_draft(site);
    if (draft_node(site) == 0 && check_untouched(site) == 0 &&
        renameat(site->parent, site->applier->draft, site->parent, site->name) == 0)
        return 0;
    discard_draft(site);
    return -1;
}

/* Like open_parent(), but makes the folders that are missing, as only force needs. */
static int make_parent(int root, const char *path)
{
    int parent = open_parent(root, path);
    struct stat status;

    if (parent >= 0 || errno != ENOENT || path_name(path) == path)
        return parent;
    AUTO_FREE char *folder = path_parent(path);
    AUTO_CLOSE int above = make_parent(root, folder);
    const char *name = path_name(folder);

    if (above < 0 || fstat(above, &status) < 0 || mkdirat(above, name, ACCESSPERMS) < 0 ||
        (geteuid() == 0 &&
         fchownat(above, name, status.st_uid, status.st_gid, AT_SYMLINK_NOFOLLOW) < 0))
        return -1;
    return open_parent(root, path);
}

/* Runs the action with the folder writable, although its owner may have made it read-only. */
static int act_in_folder(struct site *site, action *act)
{
    const struct step *step = site->step;
    bool root = geteuid() == 0;
    struct stat folder;

    if (fstat(site->parent, &folder) < 0)
        return -1;
    site->owner = !root ? (uid_t)-1 : step->owned ? step->owner : folder.st_uid;
    site->group = step->owned ? step->group : root ? folder.st_gid : (gid_t)-1;
    bool opened = !root && !(folder.st_mode & S_IWUSR) &&
                  fchmodat(site->parent, ".", (folder.st_mode & ALLPERMS) | S_IWUSR, 0) == 0;
    int result = act(site), saved = errno;

    if (opened && fchmodat(site->parent, ".", folder.st_mode & ALLPERMS, 0) < 0)
        return -1;
    errno = saved;
    return result;
}

static int failed(const struct change *change, struct error *error)
{
    if (errno == ESTALE)
        fail(error, "'%s' has just changed on the host", change->path);
    else
        fail_errno(error, "cannot apply the change to '%s'", change->path);
    return error_remedy(error, "the same command takes up where this one stopped");
}

/* Signals wait, so that only KILL can leave a draft behind. */
static int carry_out(const struct applier *applier, size_t index, action *act, struct error *error)
{
    const struct change *change = &applier->review->set.items[index];
    AUTO_CLOSE int parent =
        (act == put_new ? make_parent : open_parent)(applier->review->root, change->path);
    struct site site = {
        applier, index, change, &applier->steps[index], parent, .name = path_name(change->path)};
    sigset_t all, before;

    sigfillset(&all);
    sigprocmask(SIG_BLOCK, &all, &before);
    int result = parent < 0 || act_in_folder(&site, act) < 0 ? failed(change, error) : 0;

    sigprocmask(SIG_SETMASK, &before, NULL);
    return result;
}

static int finish_folder(int root, const struct change *change, struct error *error)
{
    AUTO_CLOSE int parent = open_parent(root, change->path);

    if (parent < 0 || set_folder_mode(parent, path_name(change->path), change->after.mode) < 0)
        return failed(change, error);
    return 0;
}

/* Removals come first, to make room; and the modes of folders last, since they may shut us out. */
static int follow_plan(const struct applier *applier, struct error *error)
{
    const struct changeset *set = &applier->review->set;
    const struct step *steps = applier->steps;

    for (size_t i = set->count; i-- > 0;)
        if (step_removes(&steps[i], &set->items[i]) &&
            carry_out(applier, i, remove_present, error) < 0)
            return -1;
    for (size_t i = 0; i < set->count; i++)
        if (steps[i].state == STEP_PENDING && set->items[i].after.type != NODE_NONE &&
            steps[i].present != NODE_FOLDER && carry_out(applier, i, put_new, error) < 0)
            return -1;
    for (size_t i = set->count; i-- > 0;)
        if (steps[i].state == STEP_PENDING && set->items[i].after.type == NODE_FOLDER &&
            finish_folder(applier->review->root, &set->items[i], error) < 0)
            return -1;
    return 0;
}

/* The next run finds the same name, and no archive can hold a hash of its own paths. */
static char *name_draft(const struct changeset *set)
{
    struct sha256_ctx state;

    digest_start(&state);
    for (size_t i = 0; i < set->count; i++)
        digest_add(&state, set->items[i].path, strlen(set->items[i].path) + 1);
    struct digest digest = digest_finish(&state);

    return xasprintf(".sbx-diff.%.32s", digest_format(&digest).text);
}

int changes_apply(const struct review *review, bool force, struct error *error)
{
    /* Some file systems lock no folder. */
    if (flock(review->root, LOCK_EX | LOCK_NB) < 0 && errno == EWOULDBLOCK)
        return fail(error, "'%s' is locked, as by another sbx-diff --apply", review->folder);
    AUTO_FREE struct step *steps = plan_make(review, force, error);
    AUTO_FREE size_t *written = xcalloc(review->set.count, sizeof(*written));
    AUTO_FREE char *draft = name_draft(&review->set);

    return steps ? follow_plan(&(struct applier){review, steps, written, draft}, error) : -1;
}
