#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <linux/openat2.h>
#include <unistd.h>

#include "base/file.h"
#include "base/path.h"
#include "protect/plan.h"
#include "protect/repository.h"
#include "sensitive/git-config.h"
#include "sensitive/git-state.h"
#include "supervise/planted.h"

struct git_folder {
    struct planted_check *check;
    int fd;
    const char *path;
    struct git_config original; /* the settings at the start, of a repository under --git-write */
};

/* NULL for anything but a regular file. Callers distrust one with a second name, by which a later
 * run could change it. */
static char *read_entry(const struct git_folder *git, const char *name, size_t *size,
                        struct stat *status)
{
    AUTO_CLOSE int fd = open_regular(git->fd, name);

    git->check->needs_owner |= fd < 0 && errno == EACCES;
    return fd < 0 || fstat(fd, status) < 0 ? NULL : read_all(fd, GIT_CONFIG_MOST_BYTES, size);
}

static bool is_original(const struct git_config *config, const struct git_setting *setting)
{
    for (const struct git_setting *old = config->items; old < config->items + config->count; old++)
        if (streq(old->section, setting->section) && streq(old->name, setting->name) &&
            streq(old->subsection ?: "", setting->subsection ?: "") &&
            streq(old->value ?: "", setting->value ?: ""))
            return true;
    return false;
}

/* A submodule's folder names its checkout, to which the host's git will write. */
static bool is_harmless(const struct git_setting *setting, const void *context)
{
    const struct git_folder *git = context;
    AUTO(place_free) struct place worktree = {0};

    if (is_original(&git->original, setting))
        return true;
    if (!git_setting_is(setting, "core.worktree") || !setting->value)
        return git_setting_is_inert(setting);
    AUTO_FREE char *path = path_join(git->path, setting->value);

    return host_resolve(path, &worktree) == 0 && !worktree.links.count &&
           planted_is_in_writable(git->check->view, worktree.path);
}

static void write_config(const struct git_folder *git, const char *name,
                         const struct git_config *config, const struct stat *old)
{
    AUTO_FREE char *text = git_config_format(config);
    AUTO_CLOSE int fd =
        openat(git->fd, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, old->st_mode & 0666);

    if (fd < 0 ? errno != EEXIST : write_all(fd, text, strlen(text)) < 0)
        planted_fail(git->check, git->path);
    if (fd >= 0)
        (void)!fchown(fd, old->st_uid, old->st_gid);
}

static void check_config(const struct git_folder *git, const char *name)
{
    AUTO(git_config_free) struct git_config config = {0};
    struct stat status;
    size_t size;
    AUTO_FREE char *text = read_entry(git, name, &size, &status);
    bool is_sound = text && git_config_parse(&config, text, size) && status.st_nlink == 1;

    if ((git_config_filter(&config, is_harmless, git) || !is_sound) &&
        planted_set_aside(git->check, git->fd, git->path, name) && text)
        write_config(git, name, &config, &status);
}

static void check_hooks(const struct git_folder *git, const char *name)
{
    AUTO_FREE char *path = path_join(git->path, name);
    AUTO_CLOSE int hooks = openat(git->fd, name, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);

    if (hooks < 0) {
        planted_set_aside(git->check, git->fd, git->path, name);
        return;
    }
    AUTO(strings_free) struct strings names = list_folder(hooks, ".");

    if (errno)
        planted_fail(git->check, path);
    for (size_t i = 0; i < names.count; i++)
        if (fnmatch("*.sample", names.items[i], 0) != 0 && !strstr(names.items[i], HELD_SUFFIX))
            planted_set_aside(git->check, hooks, path, names.items[i]);
}

/* commondir names the folder with the settings and hooks. For a worktree that is always "../..". */
static void check_commondir(const struct git_folder *git, const char *name)
{
    AUTO_FREE char *worktrees = path_parent(git->path), *common = path_parent(worktrees);
    struct stat status;
    size_t size;
    AUTO_FREE char *text = read_entry(git, name, &size, &status);
    AUTO_CLOSE int fd = open_resolved(AT_FDCWD, common, O_PATH | O_DIRECTORY, RESOLVE_NO_SYMLINKS);

    if (text && streq(text, "../..\n") && status.st_nlink == 1 &&
        streq(path_name(worktrees), "worktrees") && fd >= 0 && is_git_folder(fd, "."))
        return;
    planted_set_aside(git->check, git->fd, git->path, name);
}

/* Only the file that names a program is set aside. The rest stays, for --abort. */
static void check_state_file(const struct git_folder *git, const struct git_state_file *file)
{
    AUTO_FREE char *path = path_join(git->path, file->folder);
    AUTO_CLOSE int fd =
        openat(git->fd, file->folder, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    struct stat status;
    size_t size;

    if ((fd < 0 && errno == ENOENT) ||
        !planted_is_new(git->check, git->fd, git->path, file->folder))
        return;
    if (fd < 0) {
        planted_set_aside(git->check, git->fd, git->path, file->folder);
        return;
    }
    AUTO_FREE char *text =
        read_entry(&(struct git_folder){git->check, fd, .path = path}, file->name, &size, &status);

    if (text ? strlen(text) != size || status.st_nlink != 1 || !file->is_harmless(text)
             : errno != ENOENT)
        planted_set_aside(git->check, fd, path, file->name);
}

/* A hidden secret must not be renamed: under another name, the next run would show it. */
static bool is_hidden(const struct view *view, const char *folder, const char *name)
{
    AUTO_FREE char *path = path_join(folder, name);

    for (const struct node *node = view->nodes; node < view->nodes + view->count; node++) {
        AUTO_FREE char *host = node->is_secret ? secret_host_path(view, node) : NULL;

        if (host && streq(host, path))
            return true;
    }
    return false;
}

/* The hook folders that the caller's global settings name, relative to where git runs hooks. */
static void check_hook_folders(struct planted_check *check, int at, const char *folder)
{
    const struct strings *paths = &check->view->protection->hook_folders;

    for (size_t i = 0; i < paths->count; i++)
        if (!strstr(paths->items[i], "..") && !streq(paths->items[i], ".") &&
            !after_prefix(paths->items[i], ".git/"))
            planted_check_path(check, at, folder, paths->items[i]);
}

/* Whether the index would expose the secret. A partly shown file that differs from
 * it stays hidden. */
static bool is_claimed(const struct node *node, const char *host, bool even_as_empty)
{
    AUTO(strings_free) struct strings paths = {0};

    strings_push(&paths, xasprintf("%s%s", host, S_ISDIR(node->type) ? "/" : ""));
    AUTO_FREE enum tracking *tracking = git_tracking(&paths, COMPARE_STAT);

    return *tracking == TRACKED || (*tracking == TRACKED_AND_CHANGED && !*node->source) ||
           (*tracking == STAGED_EMPTY && even_as_empty);
}

/* A secret that git tracks is shown, so a forged index would show it to the next run. */
static bool claims_secret(const struct view *view, const char *entry)
{
    for (const struct node *node = view->nodes; node < view->nodes + view->count; node++) {
        AUTO_FREE char *host = node->is_secret ? secret_host_path(view, node) : NULL;
        AUTO_FREE char *nearest = host ? git_entry_above(host) : NULL;

        if (nearest && streq(nearest, entry) && is_claimed(node, host, false))
            return true;
    }
    return false;
}

/* The same for the checkouts of a repository that the caller works in. There an empty entry counts
 * too, since git commit -a on the host would fill it. */
static bool index_claims_secret(const struct view *view, const char *folder)
{
    for (const struct node *node = view->nodes; node < view->nodes + view->count; node++) {
        AUTO_FREE char *host = node->is_secret ? secret_host_path(view, node) : NULL;
        AUTO_FREE char *entry = host ? git_entry_above(host) : NULL;
        AUTO(place_free) struct place own = {0};

        if (entry && git_folder_find(entry, &own) == 0 && streq(own.path, folder) &&
            is_claimed(node, host, true))
            return true;
    }
    return false;
}

void planted_check_git_folder(struct planted_check *check, int at, const char *folder)
{
    const struct writable_repository *writable = writable_repository_at(check->view, folder);
    struct git_folder git = {check, at, .path = folder};
    struct stat status;

    if (writable && writable->config && planted_is_new(check, at, folder, "config"))
        git_config_parse(&git.original, writable->config, strlen(writable->config));
    for (const struct sensitive *row = sensitive_table(); row->pattern; row++) {
        const char *name = row->pattern;

        if (row->scope != IN_GIT_FOLDER)
            continue;
        if (fstatat(at, name, &status, AT_SYMLINK_NOFOLLOW) < 0)
            planted_fail(check, folder);
        else if (!planted_is_new(check, at, folder, name) || is_hidden(check->view, folder, name))
            continue;
        else if (after_prefix(name, "config"))
            check_config(&git, name);
        else if (streq(name, "hooks"))
            check_hooks(&git, name);
        else if (streq(name, "commondir"))
            check_commondir(&git, name);
    }
    git_config_free(&git.original);
    /* Not while the command runs, which may be a git rebase --exec. */
    for (const struct git_state_file *file = git_state_files; check->at_once && file->name; file++)
        check_state_file(&git, file);
    if (check->search->is_repository && index_claims_secret(check->view, folder))
        planted_set_aside(check, at, folder, "index");
    check_hook_folders(check, at, folder);
}

/* Whether the repository was there at the start. Its settings and hooks are the host's own, but
 * they may name files of the checkout, and in a new checkout those are the sandbox's. */
static bool is_older_repository(const struct view *view, const char *folder)
{
    AUTO_FREE char *config = path_join(folder, "config"), *parent = path_parent(folder);

    return guarded_at_start(view, folder) || guarded_at_start(view, config) ||
           (!streq(folder, "/") && is_older_repository(view, parent));
}

/* As git worktree add makes one under --git-write. */
static bool is_new_worktree(const struct view *view, const char *entry)
{
    AUTO(git_folders_free) struct git_folders folders = {0};
    AUTO_FREE char *top = path_parent(entry);

    return git_folders_find(top, &folders) && !streq(folders.own.path, folders.common.path) &&
           writable_repository_at(view, folders.common.path);
}

/* Whether a .git file or link leads to a folder that gets its own check, or is granted by name.
 * git submodule writes the file first and then fills the folder, which on a slow machine takes
 * longer than two checks. Until then git refuses the folder, so only the last check does too. */
static bool leads_to_checked_folder(const struct planted_check *check, const char *entry)
{
    AUTO(place_free) struct place folder = {0};
    struct stat status;

    return lstat(entry, &status) == 0 && status.st_nlink == 1 &&
           git_folder_find(entry, &folder) == 0 &&
           planted_is_in_writable(check->view, folder.path) &&
           (!check->at_once || is_git_folder(AT_FDCWD, folder.path)) &&
           (!is_older_repository(check->view, folder.path) || is_new_worktree(check->view, entry));
}

void planted_check_git_entry(struct planted_check *check, int at, const char *folder,
                             const char *name)
{
    if (!planted_is_new(check, at, folder, name))
        return;
    AUTO_FREE char *path = path_join(folder, name);
    AUTO_CLOSE int fd = openat(at, name, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);

    check_hook_folders(check, at, folder);
    /* Checked even without HEAD, since git init would keep the other files. */
    if (fd >= 0)
        planted_check_git_folder(check, fd, path);
    if ((fd < 0 && !leads_to_checked_folder(check, path)) || claims_secret(check->view, path))
        planted_set_aside(check, at, folder, name);
}
