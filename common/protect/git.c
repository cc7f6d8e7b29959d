/* Keeping git's folders read-only within writable grants: the host's git runs the hooks and
 * the commands that it finds there. */
#include <fcntl.h>
#include <stdlib.h>
#include <strings.h>

#include "base/path.h"
#include "protect/repository.h"
#include "protect/steps.h"
#include "sensitive/git-config.h"
#include "sensitive/git-state.h"
#include "sensitive/table.h"

static bool is_named_git(const struct node *node)
{
    return is_writable_folder(node) && streq(path_name(node->source), ".git");
}

/* Whether the repository that `own` belongs to was granted by name, or by --git-write. */
static bool is_granted(const struct view *view, const char *own, const char *common)
{
    for (size_t i = 0; i < view->count; i++) {
        const struct node *node = &view->nodes[i];

        if (node->origin == FROM_GRANT && is_writable_folder(node) &&
            (streq(node->source, common) || (is_named_git(node) && path_under(own, node->source))))
            return true;
        if (node->origin == FROM_REPOSITORY && node->writable && path_under(own, node->source))
            return true;
    }
    return false;
}

static void protect_folder(struct view *view, const struct place *host)
{
    pin_links(view, host);
    pin(view, host->path, host->type, false);
    for (size_t i = 0; i < host->links.count; i++)
        guard_remember(view, host->links.items[i]);
    guard_remember(view, host->path);
}

/* With --git-write, a rebase that an earlier run has stopped can go on, unless it runs programs. */
static bool is_rebase_to_continue(const struct view *view, const char *folder, const char *name)
{
    if (!streq(name, "rebase-merge"))
        return false;
    for (size_t i = 0; i < view->protection->search_count; i++) {
        const struct search *search = &view->protection->searches[i];

        if (search->is_repository && search->is_writable && path_under(folder, search->source))
            return !git_state_runs_programs(folder);
    }
    return false;
}

/* Guards a git folder's settings and hooks, and those that the settings name elsewhere. */
static void guard_git_folder(struct view *view, const char *folder, const char *worktree)
{
    for (const struct sensitive *row = sensitive_table(); row->pattern; row++) {
        AUTO_FREE char *path = row->scope == IN_GIT_FOLDER ? path_join(folder, row->pattern) : NULL;

        if (path && after_prefix(row->pattern, "config"))
            guard_git_config(view, path, worktree);
        else if (path && !is_rebase_to_continue(view, folder, row->pattern))
            guard_with_links(view, path);
    }
    for (size_t i = 0; i < view->protection->hook_folders.count; i++) {
        AUTO_FREE char *hooks = path_join(worktree, view->protection->hook_folders.items[i]);

        guard_with_links(view, hooks);
    }
}

/* In a worktree or a submodule .git is a file that names the real folder, and a worktree's
 * folder names the one that holds the settings and hooks. */
static void protect_checkout(struct view *view, const char *git)
{
    AUTO(place_free) struct place entry = {0};
    AUTO(place_free) struct place own = {0};
    AUTO(place_free) struct place common = {0};
    AUTO_FREE char *worktree = path_parent(git);

    if (host_resolve(git, &entry) == 0)
        protect_folder(view, &entry);
    if (git_folder_find(git, &own) < 0)
        return;
    AUTO_FREE char *pointer = path_join(own.path, "commondir");
    bool is_worktree = git_pointer_follow(pointer, "", &common) == 0;

    if (!is_granted(view, own.path, is_worktree ? common.path : own.path)) {
        if (is_worktree)
            protect_folder(view, &common);
        protect_folder(view, &own);
    }
    guard_git_folder(view, own.path, worktree);
    if (is_worktree)
        guard_git_folder(view, common.path, worktree);
}

static void protect_found(struct view *view, const char *path)
{
    AUTO_FREE char *folder = path_parent(path);

    if (strcasecmp(path_name(path), ".git") == 0)
        protect_checkout(view, path);
    else if (strcasecmp(path_name(path), "HEAD") == 0 && is_git_folder(AT_FDCWD, folder))
        guard_git_folder(view, folder, folder);
}

static void add_hook_folders(struct view *view, const char *folder, const char *name)
{
    AUTO_FREE char *file = folder && *folder == '/' ? path_join(folder, name) : NULL;
    AUTO(strings_free) struct strings files = file ? git_config_files(file) : (struct strings){0};

    for (size_t i = 0; i < files.count; i++) {
        AUTO(strings_free)
        struct strings paths = git_config_paths(files.items[i], "core.hookspath", ".");

        for (size_t j = 0; j < paths.count; j++)
            if (*paths.items[j] == '/')
                guard_with_links(view, paths.items[j]);
            else
                strings_add(&view->protection->hook_folders, paths.items[j]);
    }
}

/* The settings that hold in every repository. */
static void read_global_settings(struct view *view)
{
    add_hook_folders(view, "/etc", "gitconfig");
    add_hook_folders(view, getenv("HOME"), ".gitconfig");
    add_hook_folders(view, getenv("HOME"), ".config/git/config");
    add_hook_folders(view, getenv("XDG_CONFIG_HOME"), "git/config");
    add_hook_folders(view, getenv("GIT_CONFIG_GLOBAL"), "");
}

void protect_repositories(struct view *view)
{
    if (view_is_watched(view))
        read_global_settings(view);
    for (size_t i = 0; i < view->protection->search_count; i++) {
        const struct search *search = &view->protection->searches[i];

        if (!search->is_writable ||
            (streq(path_name(search->source), ".git") && !search->is_repository))
            continue;
        /* The repository around a grant may keep its hooks in it. */
        AUTO_FREE char *around = git_entry_above(search->source);

        if (around)
            protect_checkout(view, around);
        for (size_t j = 0; j < search->found.count; j++)
            protect_found(view, search->found.items[j]);
    }
}
