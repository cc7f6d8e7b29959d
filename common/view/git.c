/* Keeping git's folders read-only within writable grants: the host's git runs the hooks and
 * the commands that it finds there. */
#include <fcntl.h>

#include "base/file.h"
#include "base/path.h"
#include "view/stages.h"

/* The search goes level by level, and stops listing folders after this many entries. */
enum { SEARCH_ENTRIES = 20000, MAX_SUBMODULE_DEPTH = 4 };

static bool is_named_git(const struct node *node)
{
    return is_writable_folder(node) && streq(path_name(node->source), ".git");
}

/* Resolves the path that the file `pointer` holds after `prefix`. */
static int follow_pointer(const char *pointer, const char *prefix, struct place *target)
{
    AUTO_FREE char *line = settings_first_line(pointer);
    AUTO_FREE char *folder = path_parent(pointer);
    const char *written = line ? after_prefix(line, prefix) : NULL;
    AUTO_FREE char *path = written ? path_join(folder, written) : NULL;

    return path ? host_resolve(path, target) : -1;
}

/* Whether the repository that `own` belongs to was granted by name. */
static bool is_granted(const struct view *view, const char *own, const char *common)
{
    for (size_t i = 0; i < view->count; i++) {
        const struct node *node = &view->nodes[i];

        if (node->origin == FROM_GRANT && is_writable_folder(node) &&
            (streq(node->source, common) || (is_named_git(node) && path_under(own, node->source))))
            return true;
    }
    return false;
}

/* In a worktree or a submodule .git is a file that names the real folder, and a worktree's
 * folder names the one that holds the settings and hooks. */
static void protect_named_folders(struct view *view, const char *git_file)
{
    AUTO(place_free) struct place own = {0};
    AUTO(place_free) struct place common = {0};

    if (follow_pointer(git_file, "gitdir: ", &own) < 0)
        return;
    AUTO_FREE char *pointer = path_join(own.path, "commondir");
    bool is_worktree = follow_pointer(pointer, "", &common) == 0;

    if (is_granted(view, own.path, is_worktree ? common.path : own.path))
        return;
    if (is_worktree) {
        pin_links(view, &common);
        pin(view, common.path, common.type, false);
    }
    pin_links(view, &own);
    pin(view, own.path, own.type, false);
}

static bool is_pinned(const struct view *view, const char *host)
{
    for (size_t i = 0; i < view->count; i++)
        if (view->nodes[i].origin == FROM_PROTECTION && streq(view->nodes[i].source, host))
            return true;
    return false;
}

/* The host's git enters submodules unasked, so they must not depend on the search's limit. */
static void protect_checkout(struct view *view, const char *folder, int depth)
{
    AUTO(place_free) struct place host = {0};
    AUTO_FREE char *git = path_join(folder, ".git");
    struct stat status;

    if (look_lstat(git, &status) < 0)
        return;
    if (host_resolve(git, &host) == 0)
        pin(view, host.path, host.type, false);
    pin_links(view, &host);
    if (S_ISREG(host.type))
        protect_named_folders(view, git);

    AUTO_FREE char *list = path_join(folder, ".gitmodules");
    AUTO(strings_free) struct strings modules = settings_read(list, "path");

    for (size_t i = 0; i < modules.count && depth < MAX_SUBMODULE_DEPTH; i++) {
        AUTO(place_free) struct place module = {0};
        AUTO_FREE char *path = path_join(folder, modules.items[i]);
        const char *rest =
            host_resolve(path, &module) == 0 ? path_under(module.path, folder) : NULL;
        AUTO_FREE char *own = rest ? path_join(module.path, ".git") : NULL;

        if (rest && *rest && !is_pinned(view, own))
            protect_checkout(view, module.path, depth + 1);
    }
}

static void search(struct view *view, const char *top)
{
    AUTO(strings_free) struct strings queue = {0};
    size_t entries = 0;

    strings_add(&queue, top);
    for (size_t i = 0; i < queue.count; i++) {
        protect_checkout(view, queue.items[i], 0);
        if (entries >= SEARCH_ENTRIES) {
            view->git_search_cut = true;
            continue;
        }
        AUTO_CLOSEDIR DIR *folder = look_folder(queue.items[i]);

        for (const struct dirent *entry; folder && (entry = look_entry(folder, queue.items[i]));
             entries++)
            if (entry->d_type == DT_DIR && !streq(entry->d_name, ".git"))
                strings_push(&queue, path_join(queue.items[i], entry->d_name));
    }
}

void protect_repositories(struct view *view)
{
    AUTO(strings_free) struct strings tops = {0};

    for (size_t i = 0; i < view->count; i++)
        if (is_writable_folder(&view->nodes[i]) && !is_named_git(&view->nodes[i]))
            strings_add(&tops, view->nodes[i].source);
    for (size_t i = 0; i < tops.count; i++)
        search(view, tops.items[i]);
}
