/* Autorun files: the files in a --rw folder that the host runs automatically. Existing ones
 * are made read-only. All are recorded as guarded files, so that supervise/planted.c can tell
 * what is new. */
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>

#include "base/file.h"
#include "base/path.h"
#include "protect/steps.h"
#include "sensitive/git-config.h"

static int compare_guarded(const void *one, const void *other)
{
    return strcmp(((const struct guarded_file *)one)->path,
                  ((const struct guarded_file *)other)->path);
}

static void sort_guarded(struct view *view)
{
    if (view->protection->guarded_count)
        qsort(view->protection->guarded, view->protection->guarded_count,
              sizeof(*view->protection->guarded), compare_guarded);
}

const struct guarded_file *guarded_at_start(const struct view *view, const char *path)
{
    const struct guarded_file key = {.path = (char *)path};
    const struct guarded_file *file =
        view->protection->guarded_count
            ? bsearch(&key, view->protection->guarded, view->protection->guarded_count, sizeof(key),
                      compare_guarded)
            : NULL;

    return file && file->identity.inode ? file : NULL;
}

bool is_guarded_original(const struct view *view, const char *path, int at, const char *name)
{
    const struct guarded_file *file = guarded_at_start(view, path);

    if (!file)
        return false;
    const struct file_identity now = file_identify(at, name);

    /* An inconclusive host call is left to host_calls_check(). */
    return (!now.inode && is_inconclusive(errno)) ||
           memcmp(&now, &file->identity, sizeof(now)) == 0;
}

static bool is_watched(const struct view *view, const char *host)
{
    for (size_t i = 0; i < view->protection->search_count; i++)
        if (view->protection->searches[i].is_watched &&
            search_reaches(&view->protection->searches[i], host))
            return true;
    return false;
}

void guard_remember(struct view *view, const char *host)
{
    if (!is_watched(view, host))
        return;
    view->protection->guarded =
        array_grow(view->protection->guarded, view->protection->guarded_count,
                   sizeof(*view->protection->guarded));
    view->protection->guarded[view->protection->guarded_count++] =
        (struct guarded_file){xstrdup(host), file_identify(AT_FDCWD, host)};
}

/* Unlike pin(), this leaves alone a grant that names the file or its repository. */
static void guard_resolved(struct view *view, const char *host, mode_t type)
{
    guard_remember(view, host);
    for (size_t i = 0; type && i < view->protection->search_count; i++) {
        const struct search *search = &view->protection->searches[i];
        const char *rest = search->is_watched ? search_reaches(search, host) : NULL;
        AUTO_FREE char *inside = rest ? path_join(search->path, rest) : NULL;

        if (!inside || !streq(view_cover(view, inside)->path, search->path))
            continue;
        struct node node = *view_cover(view, inside);

        node.origin = FROM_PROTECTION;
        node.writable = false;
        view_put_part(view, node, rest, type);
    }
}

/* Returns whether `path` leads to a folder. */
static bool guard(struct view *view, const char *path)
{
    AUTO(place_free) struct place host = {0};
    bool is_resolved = host_resolve(path, &host) == 0 || errno == ENOENT;

    for (size_t i = 0; i < host.links.count; i++)
        guard_resolved(view, host.links.items[i], S_IFLNK);
    /* A file in the way could be replaced by a folder. */
    if (!is_resolved && !strstr(path, "/.."))
        guard_remember(view, path);
    if (is_resolved)
        guard_resolved(view, host.path, host.type);
    return is_resolved && S_ISDIR(host.type);
}

void guard_with_links(struct view *view, const char *path)
{
    AUTO_FREE char *inside = xasprintf("%s/.", path);
    AUTO_CLOSEDIR DIR *listing = guard(view, path) ? host_opendir(inside) : NULL;

    for (const struct dirent *entry; listing && (entry = host_readdir(listing, path));) {
        AUTO_FREE char *link = entry->d_type == DT_LNK ? path_join(path, entry->d_name) : NULL;

        if (link)
            guard(view, link);
    }
}

void guard_git_config(struct view *view, const char *file, const char *worktree)
{
    AUTO(strings_free) struct strings files = git_config_files(file);

    for (size_t i = 0; i < files.count; i++) {
        AUTO(strings_free)
        struct strings hooks = git_config_paths(files.items[i], "core.hookspath", worktree);

        guard(view, files.items[i]);
        for (size_t j = 0; j < hooks.count; j++)
            guard_with_links(view, hooks.items[j]);
    }
}

static void guard_row(struct view *view, const struct sensitive *row, const char *path,
                      const char *folder)
{
    if (row->kind == SECRET_GIT_CONFIG)
        guard_git_config(view, path, folder);
    /* The links in a folder of programs lead to things that are meant to be rebuilt. */
    else if (row->scope == IN_HOME)
        guard(view, path);
    else
        guard_with_links(view, path);
}

static bool is_to_guard(const struct sensitive *row, unsigned scope)
{
    return (row->scope & scope) && (is_autorun(row) || row->kind == SECRET_GIT_CONFIG);
}

static void guard_found(struct view *view, const struct search *search, const char *found)
{
    AUTO_FREE char *folder = path_parent(found);
    const unsigned scope = search_scope(search, folder);

    for (const struct sensitive *row = sensitive_table(); scope && row->pattern; row++) {
        const char *rest = is_to_guard(row, scope) ? sensitive_match(row, path_name(found)) : NULL;
        AUTO_FREE char *path = rest ? xasprintf("%s%s", found, rest) : NULL;

        if (path)
            guard_row(view, row, path, folder);
    }
}

/* Also for a home outside the grants, whose links may lead into a granted folder of dotfiles. */
static void guard_home(struct view *view, const char *home)
{
    struct stat status;

    for (const struct sensitive *row = sensitive_table(); row->pattern; row++) {
        if (!is_to_guard(row, IN_ANY_FOLDER | IN_DOTFILES | IN_HOME) || strchr(row->pattern, '*'))
            continue;
        AUTO_FREE char *path = path_join(home, row->pattern);

        if (is_watched(view, path) || host_lstat(path, &status) == 0)
            guard_row(view, row, path, home);
    }
}

void protect_autorun_files(struct view *view)
{
    AUTO(strings_free) struct strings homes = {0};

    for (size_t i = 0; i < view->protection->search_count; i++) {
        const struct search *search = &view->protection->searches[i];

        for (size_t j = 0; search->is_watched && j < search->homes.count; j++)
            if (!strings_contain(&homes, search->homes.items[j])) {
                strings_add(&homes, search->homes.items[j]);
                guard_home(view, search->homes.items[j]);
            }
        for (size_t j = 0; search->is_watched && j < search->found.count; j++)
            guard_found(view, search, search->found.items[j]);
    }
    /* The caller's named policies, if they are not at the usual place. */
    const char *config = getenv("XDG_CONFIG_HOME");
    AUTO_FREE char *policies = config && *config == '/' ? path_join(config, "sbx") : NULL;

    if (policies && homes.count)
        guard_with_links(view, policies);
    sort_guarded(view);
}

static void move_path(char **path, const char *from, const char *to)
{
    AUTO_FREE char *old = *path;
    const char *rest = path_under(old, from);

    *path = rest ? path_join(to, rest) : take_pointer(&old);
}

void search_move(struct view *view, struct search *search, const char *source)
{
    AUTO_FREE char *from = xstrdup(search->source);

    move_path(&search->source, from, source);
    for (size_t i = 0; i < search->skipped.count; i++)
        move_path(&search->skipped.items[i], from, source);
    for (size_t i = 0; i < view->protection->guarded_count; i++)
        move_path(&view->protection->guarded[i].path, from, source);
    sort_guarded(view);
}
