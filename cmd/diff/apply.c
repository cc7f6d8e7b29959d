#include "cmd/diff/apply.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/file.h>
#include <unistd.h>

#include "base/file.h"
#include "base/path.h"
#include "base/tree.h"
#include "base/xattrs.h"
#include "cmd/diff/draft.h"

/* Where a top (see draft.h) goes on the host, and the name of its draft there. */
struct slot {
    int parent;
    const char *name;
    char *draft;
    char *aside; /* a temporary name for the old file, where RENAME_EXCHANGE is missing */
    mode_t saved_mode;
};

static bool slot_open(struct slot *slot, struct applier *applier, size_t index)
{
    const char *path = applier->review->set.items[index].path;

    *slot = (struct slot){applier_open_parent(applier, path), path_name(path),
                          .draft = draft_name(applier, index)};
    slot->aside = xasprintf("%s.old", slot->draft);
    return slot->parent >= 0;
}

static void slot_close(struct slot *slot)
{
    restore_mode(slot->parent, slot->saved_mode);
    free(slot->draft);
    free(slot->aside);
}

static bool exists(int parent, const char *name)
{
    return faccessat(parent, name, F_OK, AT_SYMLINK_NOFOLLOW) == 0;
}

/* Renames without replacing. NFS and some other file systems lack RENAME_NOREPLACE. */
static int rename_to_free(int parent, const char *from, const char *to)
{
    if (renameat2(parent, from, parent, to, RENAME_NOREPLACE) == 0)
        return 0;
    if (errno != EINVAL)
        return -1;
    errno = EEXIST;
    return exists(parent, to) ? -1 : renameat(parent, from, parent, to);
}

static int exchange(const struct slot *slot)
{
    const int parent = slot->parent;

    if (renameat2(parent, slot->draft, parent, slot->name, RENAME_EXCHANGE) == 0)
        return 0;
    if (errno != EINVAL || renameat(parent, slot->name, parent, slot->aside) < 0)
        return -1;
    if (renameat(parent, slot->draft, parent, slot->name) == 0)
        return renameat(parent, slot->aside, parent, slot->draft);
    int cause = errno;

    renameat(parent, slot->aside, parent, slot->name);
    errno = cause;
    return -1;
}

/* Removes an unused draft, or the old file that a draft has replaced. */
static int clear_slot(struct applier *applier, size_t index)
{
    AUTO(slot_close) struct slot slot;

    if (!slot_open(&slot, applier, index) ||
        (!exists(slot.parent, slot.draft) && !exists(slot.parent, slot.aside)))
        return 0;
    slot.saved_mode = make_writable(slot.parent);
    if (rename_to_free(slot.parent, slot.aside, slot.name) < 0 && errno == EEXIST &&
        tree_remove(slot.parent, slot.aside) < 0)
        return -1;
    return tree_remove(slot.parent, slot.draft);
}

/* `steps` is NULL to clear whatever an earlier run may have left. */
static int clear_slots(struct applier *applier, const struct apply_step *steps, struct error *error)
{
    const struct changeset *set = &applier->review->set;
    int result = 0;

    for (size_t i = 0; i < set->count; i++)
        if ((!steps || (steps[i].state == STEP_PENDING && steps[i].top == i)) &&
            clear_slot(applier, i) < 0 && result == 0)
            result = fail_errno(error, "cannot remove '%s.%zu' beside '%s'", applier->prefix, i,
                                set->items[i].path);
    return result;
}

/* Whether the host's file is unchanged since the plan was made. */
static bool is_untouched(struct applier *applier, size_t index)
{
    const struct change *change = &applier->review->set.items[index];
    const struct apply_step *step = &applier->steps[index];
    struct stat status;

    if (step->present == TYPE_NONE)
        return true;
    if (fstatat(applier_open_parent(applier, change->path), path_name(change->path), &status,
                AT_SYMLINK_NOFOLLOW) < 0 ||
        status.st_ino != step->inode)
        return false;
    return (step->present == TYPE_FOLDER && !step_removes(step, change)) ||
           (status.st_size == step->size && compare_times(status.st_mtim, step->modified) == 0);
}

static int check_untouched(struct applier *applier, struct error *error)
{
    const struct changeset *set = &applier->review->set;

    for (size_t i = 0; i < set->count; i++)
        if (applier->steps[i].state == STEP_PENDING && !is_untouched(applier, i))
            return fail(error, "'%s' has just changed on the host", set->items[i].path);
    return 0;
}

/* Puts a top's new file in place, and the old one under the draft's name; or the reverse. */
static int swap(struct applier *applier, size_t index, bool undo)
{
    AUTO(slot_close) struct slot slot;
    bool has_old = applier->steps[index].present != TYPE_NONE;
    bool has_new = applier->review->set.items[index].after.type != TYPE_NONE;

    if (!slot_open(&slot, applier, index))
        return -1;
    slot.saved_mode = make_writable(slot.parent);
    if (has_old && has_new)
        return exchange(&slot);
    return has_new != undo ? rename_to_free(slot.parent, slot.draft, slot.name)
                           : rename_to_free(slot.parent, slot.name, slot.draft);
}

/* The tops to rename. Deletions come last, so that a moved file always exists somewhere. */
static size_t *order_swaps(const struct applier *applier, size_t *count)
{
    const struct changeset *set = &applier->review->set;
    size_t *order = xcalloc(set->count, sizeof(*order));

    *count = 0;
    for (int deletions = 0; deletions <= 1; deletions++)
        for (size_t i = 0; i < set->count; i++)
            if (applier->steps[i].top == i &&
                (deletions ? set->items[i].after.type == TYPE_NONE &&
                                 step_removes(&applier->steps[i], &set->items[i])
                           : step_creates(&applier->steps[i], &set->items[i])))
                order[(*count)++] = i;
    return order;
}

/* Sets `*is_partial` if, after a failure, some of the swaps could not be undone. */
static int swap_all(struct applier *applier, bool *is_partial, struct error *error)
{
    size_t count, done = 0;
    AUTO_FREE size_t *order = order_swaps(applier, &count);

    while (done < count && swap(applier, order[done], false) == 0)
        done++;
    if (done == count)
        return 0;
    fail_errno(error, "cannot apply the change to '%s'",
               applier->review->set.items[order[done]].path);
    while (done-- > 0)
        *is_partial |= swap(applier, order[done], true) < 0;
    return -1;
}

/* Sets the folders' modes, deepest first, since a mode may deny us access. */
static int finish_folders(struct applier *applier, struct error *error)
{
    const struct changeset *set = &applier->review->set;

    for (size_t i = set->count; i-- > 0;) {
        const struct change *change = &set->items[i];

        if (applier->steps[i].state != STEP_PENDING || change->after.type != TYPE_FOLDER)
            continue;
        int parent = applier_open_parent(applier, change->path);
        AUTO_FREE char *path = fd_path(parent, path_name(change->path));

        if (parent < 0 ||
            (change->after.xattrs && applier->steps[i].present == TYPE_FOLDER &&
             xattrs_write(path, change->after.xattrs) < 0) ||
            set_folder_mode(parent, path_name(change->path), change->after.mode) < 0)
            return fail_errno(error, "cannot apply the change to '%s'", change->path);
    }
    return 0;
}

static void abandon(struct applier *applier)
{
    struct error ignored;

    clear_slots(applier, applier->steps, &ignored);
    for (size_t i = applier->made.count; i-- > 0;)
        unlinkat(applier_open_parent(applier, applier->made.items[i]),
                 path_name(applier->made.items[i]), AT_REMOVEDIR);
}

static int carry_out(struct applier *applier, struct error *error)
{
    bool is_partial = false;

    if (drafts_write(applier, error) == 0 && applier_sync(applier, error) == 0 &&
        check_untouched(applier, error) == 0 && swap_all(applier, &is_partial, error) == 0) {
        if (clear_slots(applier, applier->steps, error) == 0 &&
            finish_folders(applier, error) == 0 && applier_sync(applier, error) == 0)
            return 0;
    } else if (!is_partial) {
        abandon(applier);
        return error_remedy(error, "nothing was changed");
    }
    return error_remedy(error, "the same command takes up where this one stopped");
}

/* Hashes the paths, so a rerun gets the same prefix, and no path in the set can contain it. */
static char *name_drafts(const struct changeset *set)
{
    struct sha256_ctx state;

    digest_start(&state);
    for (size_t i = 0; i < set->count; i++)
        digest_add(&state, set->items[i].path, strlen(set->items[i].path) + 1);
    struct digest digest = digest_finish(&state);

    return xasprintf(".sbx-diff.%.32s", digest_format(&digest).text);
}

static void applier_free(struct applier *applier)
{
    for (size_t i = 0; i < applier->disk_count; i++)
        close(applier->disks[i]);
    free(applier->disks);
    free(applier->steps);
    free(applier->prefix);
    free(applier->parent_path);
    strings_free(&applier->made);
    close_fd(&applier->parent);
}

int changes_apply(const struct review *review, bool force, struct error *error)
{
    AUTO(applier_free)
    struct applier applier = {review, .prefix = name_drafts(&review->set), .parent = -1};
    sigset_t all, before;

    /* Some file systems cannot lock a folder, which is no error. */
    if (flock(review->root, LOCK_EX | LOCK_NB) < 0 && errno == EWOULDBLOCK)
        return fail(error, "'%s' is locked, as by another sbx-diff --apply", review->folder);
    if (clear_slots(&applier, NULL, error) < 0)
        return -1;
    applier.steps = plan_make(review, force, error);
    if (!applier.steps)
        return -1;
    /* Block signals, so that only KILL can leave a draft behind. */
    sigfillset(&all);
    sigprocmask(SIG_BLOCK, &all, &before);
    int result = carry_out(&applier, error);

    sigprocmask(SIG_SETMASK, &before, NULL);
    return result;
}
