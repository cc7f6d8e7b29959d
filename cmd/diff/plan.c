#include "cmd/diff/plan.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "base/file.h"
#include "base/path.h"
#include "cmd/diff/repository.h"

struct planner {
    const struct review *review;
    struct apply_step *steps;
    bool force;
    size_t conflicts, obstacles; /* --force overrides only conflicts */
};

static void conflict(struct planner *planner, const char *path, const char *what)
{
    struct error trouble;

    if (planner->force)
        return;
    fail(&trouble, "'%s' %s", path, what);
    planner->review->complain(&trouble);
    planner->conflicts++;
}

static void obstacle(struct planner *planner, const struct error *trouble)
{
    planner->review->complain(trouble);
    planner->obstacles++;
}

bool step_removes(const struct apply_step *step, const struct change *change)
{
    return step->state == STEP_PENDING && step->present != TYPE_NONE &&
           (change->after.type == TYPE_NONE ||
            (step->present == TYPE_FOLDER) != (change->after.type == TYPE_FOLDER));
}

bool step_creates(const struct apply_step *step, const struct change *change)
{
    return step->state == STEP_PENDING && change->after.type != TYPE_NONE &&
           !(step->present == TYPE_FOLDER && change->after.type == TYPE_FOLDER);
}

static bool is_done(const struct change *change, const struct host_file *host_file, bool force)
{
    const struct file_info *seen = &host_file->info;

    /* If the host has made the same folder, keep its mode, unless an interrupted apply made it. */
    if (change->after.type == TYPE_FOLDER && change->before.type != TYPE_FOLDER &&
        seen->type == TYPE_FOLDER && seen->mode != (change->after.mode | S_IRWXU) && !force)
        return true;
    /* An earlier apply may have written a file that its owner cannot read. */
    if (seen->type == TYPE_FILE && !(seen->mode & S_IRUSR) && host_file->is_unreadable && !force)
        return files_alike(seen, &change->after) && !files_alike(seen, &change->before);
    return host_file->is_new;
}

/* Describes how the host's file conflicts with the change, or returns NULL. */
static const char *divergence(const struct change *change, const struct host_file *host_file)
{
    const struct file_info *seen = &host_file->info;
    bool was_folder = change->before.type == TYPE_FOLDER;

    /* An earlier apply has made the new folder, and not yet set its mode. */
    if (!was_folder && change->after.type == TYPE_FOLDER && seen->type == TYPE_FOLDER)
        return NULL;
    if (host_file->is_old && change->raced && seen->type == TYPE_NONE)
        return "was deleted on the host while the sandbox ran";
    if (host_file->is_old)
        return change->raced && !change->before.indexed
                   ? "changed on the host while the sandbox ran"
                   : NULL;
    if (seen->type == TYPE_NONE)
        return "has been deleted on the host";
    if (change->before.type == TYPE_NONE)
        return "has been made on the host too";
    if (files_alike(seen, &change->before) && host_file->is_unreadable)
        return "cannot be read, so it may have changed on the host";
    return "has changed on the host";
}

/* A read-only folder that we own counts, since make_writable() can change its mode. */
static bool may_write_in(int folder)
{
    struct stat status;

    return faccessat(folder, ".", W_OK, AT_EACCESS) == 0 ||
           (errno == EACCES && fstat(folder, &status) == 0 && status.st_uid == geteuid());
}

static void check_parent(struct planner *planner, const struct change *change,
                         const struct host_file *seen)
{
    const struct apply_step *above =
        change->above == NO_CHANGE ? NULL : &planner->steps[change->above];
    bool only_mode = seen->info.type == TYPE_FOLDER && change->after.type == TYPE_FOLDER;
    struct error trouble;

    if (above && above->state == STEP_PENDING && above->present != TYPE_FOLDER)
        return;
    if (seen->parent_errno == ENOENT) {
        if (change->before.type == TYPE_NONE)
            conflict(planner, change->path, "belongs in a folder that the host no longer has");
        return;
    }
    if (seen->parent_errno)
        fail(&trouble, "'%s' lies beneath a link or a file on the host", change->path);
    else if (only_mode && geteuid() != 0 && seen->status.st_uid != geteuid())
        fail(&trouble, "cannot change the mode of '%s', which is not yours", change->path);
    else if (!only_mode && !may_write_in(seen->parent))
        fail_errno(&trouble, "cannot write in the folder of '%s'", change->path);
    else
        return;
    obstacle(planner, &trouble);
}

/* If the set has omissions, any deleted or overwritten file may have been moved into one. */
static void check_gaps(struct planner *planner, const struct change *change,
                       const struct host_file *seen)
{
    struct error trouble;

    if (!planner->review->set.omitted || seen->info.type == TYPE_NONE || seen->has_new_content ||
        (seen->info.type == TYPE_FOLDER && change->after.type == TYPE_FOLDER) ||
        change_is_named(change, strlen(change->path)))
        return;
    fail(&trouble, "'%s' may have been moved into what is left out; name it to %s it all the same",
         change->path, change->after.type == TYPE_NONE ? "delete" : "replace");
    obstacle(planner, &trouble);
}

static void check_hidden(struct planner *planner, const struct hiding *hiding)
{
    AUTO_FREE char *lost = planner->force ? NULL : repository_find_lost(planner->review, hiding);

    if (lost)
        conflict(planner, lost,
                 "was hidden, and git in the sandbox has taken it for empty or deleted");
}

/* A change inside a folder that is created or removed as a whole shares that folder's top. */
static void find_tops(const struct changeset *set, struct apply_step *steps)
{
    for (size_t i = 0; i < set->count; i++) {
        size_t above = set->items[i].above;
        bool is_carried = above != NO_CHANGE && (step_creates(&steps[above], &set->items[above]) ||
                                                 step_removes(&steps[above], &set->items[above]));

        steps[i].top = is_carried ? steps[above].top : i;
    }
}

static void check_change(struct planner *planner, size_t index)
{
    const struct change *change = &planner->review->set.items[index];
    AUTO(host_file_free) struct host_file seen;
    struct error trouble;

    if (review_look(planner->review, change, &seen, &trouble) < 0) {
        obstacle(planner, &trouble);
        return;
    }
    if (is_done(change, &seen, planner->force))
        return;
    const char *what = divergence(change, &seen);

    if (what)
        conflict(planner, change->path, what);
    check_parent(planner, change, &seen);
    check_gaps(planner, change, &seen);
    planner->steps[index] = (struct apply_step){
        .state = STEP_PENDING,
        .present = seen.info.type,
        .inode = seen.status.st_ino,
        .size = seen.status.st_size,
        .modified = seen.status.st_mtim,
        .owned = seen.info.type != TYPE_NONE,
        .owner = seen.status.st_uid,
        .group = seen.status.st_gid,
    };
}

/* Counts the entries of a folder that no step removes, or returns -1 with errno. */
static ssize_t count_remaining(struct planner *planner, const char *folder)
{
    const struct changeset *set = &planner->review->set;
    AUTO_CLOSE int parent = open_parent(planner->review->root, folder);
    AUTO_CLOSEDIR DIR *listing = parent < 0 ? NULL : open_folder(parent, path_name(folder));
    ssize_t count = 0;

    if (!listing)
        return -1;
    for (const struct dirent *entry; (entry = next_entry(listing));) {
        AUTO_FREE char *path = xasprintf("%s/%s", folder, entry->d_name);
        size_t index = changeset_find(set, path);

        if (index == NO_CHANGE)
            conflict(planner, path, "is new on the host, in a folder that is to go");
        count += index == NO_CHANGE || !step_removes(&planner->steps[index], &set->items[index]);
    }
    return count;
}

/* Even --force deletes no file that the changes do not list, so its folder is kept. */
static void check_removal(struct planner *planner, size_t index)
{
    const struct change *change = &planner->review->set.items[index];
    ssize_t remaining = count_remaining(planner, change->path);
    struct error trouble;

    if (remaining == 0)
        return;
    planner->steps[index].state = STEP_SKIP;
    if (remaining < 0)
        fail_errno(&trouble, "cannot list '%s'", change->path);
    else if (change->after.type != TYPE_NONE)
        fail(&trouble, "cannot replace the folder '%s', which holds other files", change->path);
    else
        return;
    obstacle(planner, &trouble);
}

struct apply_step *plan_make(const struct review *review, bool force, struct error *error)
{
    const struct changeset *set = &review->set;
    AUTO_FREE struct apply_step *steps = xcalloc(set->count, sizeof(*steps));
    struct planner planner = {review, steps, .force = force};
    struct error trouble;

    if (repository_check_rebase(review, &trouble) < 0)
        obstacle(&planner, &trouble);
    for (size_t i = 0; i < set->hiding_count; i++)
        check_hidden(&planner, &set->hidings[i]);
    for (size_t i = 0; i < set->count; i++)
        if (set->items[i].chosen)
            check_change(&planner, i);
    for (size_t i = set->count; i-- > 0;)
        if (steps[i].present == TYPE_FOLDER && step_removes(&steps[i], &set->items[i]))
            check_removal(&planner, i);
    find_tops(set, steps);
    if (!planner.conflicts && !planner.obstacles)
        return take_pointer(&steps);
    fail(error, "nothing was changed in '%s'", review->folder);
    if (!planner.obstacles)
        error_remedy(error, "name the other paths, or overwrite the host's changes with --force");
    return NULL;
}
