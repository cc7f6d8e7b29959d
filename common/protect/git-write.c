/* --git-write: git may add objects, but none that a repository has can be changed or removed.
 *
 * No mount can say that, so the sandbox writes to a quarantine folder, as git does itself while it
 * receives a push, and reads the repository's objects as an alternate (gitrepository-layout(5)):
 *
 *   on the host            in the sandbox
 *   objects/               sbx/objects/, read-only
 *   sbx/incoming-ID/       objects/
 *   sbx/objects            a link to ../objects, for a clone that was made in a sandbox
 *
 * supervise/quarantine.c copies the new objects to the repository as they appear. */
#include <errno.h>
#include <fcntl.h>
#include <linux/openat2.h>
#include <stdlib.h>
#include <sys/file.h>
#include <unistd.h>

#include "base/atomic-file.h"
#include "base/file.h"
#include "base/path.h"
#include "protect/repository.h"
#include "protect/steps.h"
#include "sensitive/filter.h"
#include "sensitive/git-config.h"
#include "state/record.h"

/* Where git-lfs and git-annex keep the content that commits refer to. */
static const char *const other_objects[] = {"lfs/objects", "annex/objects"};

/* What belongs to the main checkout, though it lies in the folder that all worktrees share. */
static const char main_state[] =
    "HEAD index ORIG_HEAD MERGE_* *_PICK_HEAD RE*_HEAD BISECT_* rebase-* sequencer";

const struct writable_repository *writable_repository_at(const struct view *view,
                                                         const char *folder)
{
    for (size_t i = 0; i < view->protection->repository_count; i++)
        if (streq(view->protection->repositories[i].folder, folder))
            return &view->protection->repositories[i];
    return NULL;
}

/* The lock is never closed: it tells other runs that the folder is in use. */
static int make_quarantine(const char *folder, const char *name)
{
    static const char alternates[] = "../" QUARANTINE_PARENT "/objects\n";
    AUTO_CLOSE int git = open_resolved(AT_FDCWD, folder, O_PATH | O_DIRECTORY, RESOLVE_NO_SYMLINKS);
    struct stat objects;

    if (git < 0 || fstatat(git, "objects", &objects, AT_SYMLINK_NOFOLLOW) < 0)
        return -1;
    const mode_t mode = (objects.st_mode & ALLPERMS) | S_IRWXU;

    errno = ENOTDIR;
    AUTO_CLOSE int parent =
        S_ISDIR(objects.st_mode) ? open_made_folder(git, QUARANTINE_PARENT, mode, &objects) : -1;

    /* Until the new folder is locked, another run would take it for one that a crash has left. */
    if (parent < 0 || (symlinkat("../objects", parent, "objects") < 0 && errno != EEXIST) ||
        TEMP_FAILURE_RETRY(flock(parent, LOCK_SH)) < 0)
        return -1;
    (void)!fchownat(parent, "objects", geteuid() ? (uid_t)-1 : objects.st_uid, objects.st_gid,
                    AT_SYMLINK_NOFOLLOW);
    int quarantine = open_made_folder(parent, name, mode, &objects);
    AUTO_CLOSE int info =
        quarantine < 0 ? -1 : open_made_folder(quarantine, "info", mode, &objects);
    AUTO_CLOSE int pack = info < 0 ? -1 : open_made_folder(quarantine, "pack", mode, &objects);

    if (pack < 0 || flock(quarantine, LOCK_SH) < 0)
        return -1;
    return atomic_write(info, NULL, "alternates", 0444, alternates, strlen(alternates));
}

static void skip(struct search *search, const char *folder, const char *name)
{
    strings_push(&search->skipped, path_join(folder, name));
    strings_sort(&search->skipped);
}

static void mount_quarantine(struct view *view, struct search *search,
                             const struct writable_repository *repository)
{
    AUTO_FREE char *inside =
        path_join(search->path, path_under(repository->folder, search->source));
    AUTO_FREE char *objects = path_join(inside, "objects");
    AUTO_FREE char *parent = path_join(inside, QUARANTINE_PARENT);
    AUTO_FREE char *alternate = path_join(parent, "objects");
    AUTO_FREE char *existing = path_join(repository->folder, "objects");
    AUTO_FREE char *quarantine =
        xasprintf("%s/" QUARANTINE_PARENT "/%s", repository->folder, repository->quarantine);
    struct node node = *view_find(view, search->path);

    node.path = objects;
    node.source = quarantine;
    view_put(view, node);
    view_make(view, NODE_FOLDER, FROM_REPOSITORY, parent, NULL);
    node.path = alternate;
    node.source = existing;
    node.writable = false;
    view_put(view, node);
    skip(search, repository->folder, "objects");
    skip(search, repository->folder, QUARANTINE_PARENT);
}

static void pin_within(struct view *view, const char *folder, const char *name)
{
    AUTO_FREE char *path = path_join(folder, name);
    struct stat status;

    if (host_lstat(path, &status) == 0)
        pin(view, path, status.st_mode & S_IFMT, false);
}

static struct strings list_or_record(const char *folder)
{
    struct strings names = list_folder(AT_FDCWD, folder);

    if (errno)
        host_call_failed(folder);
    return names;
}

static void pin_main_state(struct view *view, const char *folder)
{
    AUTO(strings_free) struct strings names = list_or_record(folder);

    for (size_t i = 0; i < names.count; i++)
        if (matches_any(main_state, names.items[i]))
            pin_within(view, folder, names.items[i]);
    pin_within(view, folder, "logs/HEAD");
}

/* A submodule's folder that an earlier run has robbed of its HEAD is no longer found as a
 * repository, but has its objects still. It becomes read-only, as does a folder that cannot be
 * searched. */
static void pin_unrecognised(struct view *view, const char *folder, unsigned depth)
{
    enum { DEEPEST = 64 };
    struct stat status;

    if (host_lstat(folder, &status) < 0 || !S_ISDIR(status.st_mode))
        return;
    AUTO(strings_free) struct strings names = list_or_record(folder);
    const bool is_known = writable_repository_at(view, folder);

    if (!is_known && (errno || depth == DEEPEST || strings_contain(&names, "objects"))) {
        pin(view, folder, S_IFDIR, false);
        return;
    }
    for (size_t i = 0; i < names.count; i++) {
        AUTO_FREE char *inner = path_join(folder, names.items[i]);

        if (!is_known || streq(names.items[i], "modules") || streq(names.items[i], "worktrees"))
            pin_unrecognised(view, inner, depth + 1);
    }
}

/* A new worktree gets the hooks of its own checkout, if the settings name a relative folder. */
static void note_hook_folders(struct view *view, const char *config)
{
    AUTO(strings_free) struct strings paths = git_config_paths(config, "core.hookspath", ".");

    for (size_t i = 0; i < paths.count; i++)
        if (*paths.items[i] != '/')
            strings_add(&view->protection->hook_folders, paths.items[i]);
}

static bool lies_in_writable_grant(const struct view *view, const char *host)
{
    for (const struct node *node = view->nodes; node < view->nodes + view->count; node++)
        if (node->origin == FROM_GRANT && is_writable_folder(node) &&
            path_under(host, node->source))
            return true;
    return false;
}

/* The sandbox does not see the other checkouts, so git worktree prune would remove their state. */
static void protect_other_worktree(struct view *view, const char *folder)
{
    AUTO_FREE char *pointer = path_join(folder, "gitdir");
    AUTO(place_free) struct place entry = {0};

    if (git_pointer_follow(pointer, "", &entry) < 0 || !lies_in_writable_grant(view, entry.path))
        pin(view, folder, S_IFDIR, false);
}

static bool is_main_checkout_writable(const struct view *view, const char *folder)
{
    AUTO_FREE char *config = path_join(folder, "config");
    AUTO(strings_free) struct strings named = git_config_paths(config, "core.worktree", folder);
    AUTO_FREE char *top = named.count ? host_realpath(named.items[0]) : path_parent(folder);

    return top && lies_in_writable_grant(view, top);
}

static int protect_repository(struct view *view, struct search *search, const char *folder,
                              bool is_real, struct error *error)
{
    struct protection *protection = view->protection;
    AUTO_FREE char *config = path_join(folder, "config");
    struct writable_repository repository = {xstrdup(folder), .config = settings_text(config)};
    char id[SANDBOX_ID_LENGTH + 1];

    protection->repositories =
        array_grow(protection->repositories, protection->repository_count, sizeof(repository));
    protection->repositories[protection->repository_count++] = repository;
    for (size_t i = 0; i < COUNT(other_objects); i++)
        pin_within(view, folder, other_objects[i]);
    if (!is_main_checkout_writable(view, folder))
        pin_main_state(view, folder);
    note_hook_folders(view, config);
    if (!is_real)
        return 0;
    if (sandbox_id_make(id, error) < 0)
        return -1;
    repository.quarantine = xasprintf(QUARANTINE_PREFIX "%s", id);
    protection->repositories[protection->repository_count - 1] = repository;
    if (make_quarantine(folder, repository.quarantine) < 0)
        return fail_errno(error, "--git-write: cannot protect the objects in '%s'", folder);
    mount_quarantine(view, search, &repository);
    return 0;
}

/* The search has found the HEAD of the repository, and those of its submodules and worktrees. */
static int protect_search(struct view *view, struct search *search, bool is_real,
                          struct error *error)
{
    for (size_t i = 0; i < search->found.count; i++) {
        AUTO_FREE char *folder = path_parent(search->found.items[i]), *above = path_parent(folder);
        AUTO_FREE char *inside = path_join(search->path, path_under(folder, search->source));

        if (!streq(path_name(search->found.items[i]), "HEAD") || !is_git_folder(AT_FDCWD, folder) ||
            !view_cover(view, inside)->writable)
            continue;
        if (streq(path_name(above), "worktrees") && !streq(folder, search->source))
            protect_other_worktree(view, folder);
        else if (protect_repository(view, search, folder, is_real, error) < 0)
            return -1;
    }
    pin_unrecognised(view, search->source, 0);
    return 0;
}

int protect_objects(struct view *view, const struct view_request *request, struct error *error)
{
    for (size_t i = 0; i < view->protection->search_count; i++) {
        struct search *search = &view->protection->searches[i];

        if (search->is_repository && search->is_writable &&
            protect_search(view, search, request->spec.state_folder != NULL, error) < 0)
            return -1;
    }
    return 0;
}
