/* What a writable grant must not reach: git's folders, sbx's own, and the way to the report.
 *
 * A read-only mount keeps a folder's contents. That alone is not enough, since the program
 * could rename a folder above it and put its own in that place. So each folder and link on
 * the way is pinned: mounted on itself, because a mount point cannot be renamed or removed. */
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>

#include "base/file.h"
#include "base/path.h"
#include "state/cache.h"
#include "view/stages.h"

/* The search for repositories goes level by level, and stops after this many entries. */
enum { GIT_SEARCH_ENTRIES = 20000, GIT_FILE_LIMIT = 4096 };

static bool is_writable_folder(const struct node *node)
{
    return node->kind == NODE_BIND && node->writable && S_ISDIR(node->type);
}

static bool lies_in_writable(const struct view *view, const char *host)
{
    for (size_t i = 0; i < view->count; i++)
        if (is_writable_folder(&view->nodes[i]) && path_under(host, view->nodes[i].source))
            return true;
    return false;
}

/* Mounts a host path on itself in each writable grant that holds it. */
static void pin(struct view *view, const char *host, mode_t type, bool writable)
{
    for (size_t i = 0; i < view->count; i++) {
        struct node node = view->nodes[i];
        const char *rest = is_writable_folder(&node) ? path_under(host, node.source) : NULL;
        AUTO_FREE char *inside = rest && *rest ? path_join(node.path, rest) : NULL;
        const struct node *cover = inside ? view_cover(view, inside) : NULL;

        if (cover != &view->nodes[i])
            continue;
        node.origin = FROM_PROTECTION;
        node.writable = writable;
        view_put_part(view, node, rest, type);
    }
}

static void pin_links(struct view *view, const struct place *host)
{
    for (size_t i = 0; i < host->links.count; i++)
        pin(view, host->links.items[i], S_IFLNK, false);
}

static void protect_git(struct view *view, const char *path, bool may_point)
{
    AUTO(place_free) struct place host = {0};
    int found = host_resolve(path, &host);

    pin_links(view, &host);
    if (found < 0)
        return;
    pin(view, host.path, host.type, false);
    if (!may_point || !S_ISREG(host.type))
        return;

    /* In a worktree or a submodule .git is a file that names the real folder. */
    AUTO_FREE char *text = read_file(AT_FDCWD, host.path, GIT_FILE_LIMIT, NULL);
    AUTO_FREE char *folder = path_parent(path);

    if (text && after_prefix(text, "gitdir: ")) {
        text[strcspn(text, "\r\n")] = '\0';
        AUTO_FREE char *target = path_join(folder, after_prefix(text, "gitdir: "));

        protect_git(view, target, false);
    }
}

static void search_repositories(struct view *view, const char *top)
{
    AUTO(strings_free) struct strings queue = {0};
    size_t entries = 0;

    strings_add(&queue, top);
    for (size_t i = 0; i < queue.count; i++) {
        AUTO_FREE char *git = path_join(queue.items[i], ".git");
        struct stat status;

        /* Past the limit, the folders already met are still looked at, but not listed. */
        if (lstat(git, &status) == 0)
            protect_git(view, git, true);
        if (entries >= GIT_SEARCH_ENTRIES) {
            view->git_search_cut = true;
            continue;
        }
        AUTO_CLOSEDIR DIR *folder = open_folder(AT_FDCWD, queue.items[i]);

        for (const struct dirent *entry; folder && (entry = next_entry(folder)); entries++)
            if (entry->d_type == DT_DIR && !streq(entry->d_name, ".git"))
                strings_push(&queue, path_join(queue.items[i], entry->d_name));
    }
}

void protect_repositories(struct view *view)
{
    AUTO(strings_free) struct strings tops = {0};

    for (size_t i = 0; i < view->count; i++)
        if (is_writable_folder(&view->nodes[i]) && !streq(path_name(view->nodes[i].source), ".git"))
            strings_add(&tops, view->nodes[i].source);
    for (size_t i = 0; i < tops.count; i++)
        search_repositories(view, tops.items[i]);
}

static int protect_cache(struct view *view, struct error *error)
{
    AUTO(place_free) struct place host = {0};
    AUTO_FREE char *cache = cache_path();

    if (!cache)
        return 0;
    /* One that the sandbox could make, with contents of its choice, must be there first. */
    if (host_resolve(cache, &host) < 0 && lies_in_writable(view, host.path) &&
        (make_folders(host.path, 0700) < 0 || host_resolve(cache, &host) < 0))
        return fail_errno(error, "cannot protect the cache folder '%s'", cache);
    pin_links(view, &host);
    if (!S_ISDIR(host.type))
        return 0;
    for (size_t i = 0; i < view->count; i++)
        if (view->nodes[i].kind == NODE_BIND && path_under(view->nodes[i].source, host.path))
            view->nodes[i].writable = false;
    pin(view, host.path, S_IFDIR, false);
    return 0;
}

static void protect_report(struct view *view, const char *report)
{
    AUTO(place_free) struct place host = {0};
    AUTO_FREE char *folder = path_parent(report);

    if (host_resolve(folder, &host) == 0) {
        pin_links(view, &host);
        pin(view, host.path, host.type, true);
    }
}

int protect_own_files(struct view *view, const struct view_request *request, struct error *error)
{
    AUTO(place_free) struct place state = {0};

    /* Hidden, not just read-only: it names other runs, and a reader could hold its locks. */
    if (host_resolve(request->state_folder, &state) < 0)
        return fail_errno(error, "cannot protect the state folder '%s'", request->state_folder);
    pin_links(view, &state);
    hide_host_path(view, state.path, state.type);
    if (protect_cache(view, error) < 0)
        return -1;
    if (request->policy->report)
        protect_report(view, request->policy->report);
    return 0;
}

void pin_parents(struct view *view)
{
    /* Backwards: a pin sorts before its child, so the pin's own parent gets its turn. */
    for (size_t i = view->count; i-- > 1;) {
        struct node outer = *view_parent(view, &view->nodes[i]);
        AUTO_FREE char *parent = path_parent(view->nodes[i].path);

        if (is_writable_folder(&outer) && !streq(outer.path, parent)) {
            outer.origin = FROM_PROTECTION;
            view_put_part(view, outer, path_under(parent, outer.path), S_IFDIR);
            i++;
        }
    }
}
