#include "supervise/advice.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/path.h"
#include "base/tree.h"
#include "core/view/plan.h"
#include "policy/types.h"
#include "protect/repository.h"
#include "sensitive/table.h"

/* The folders of a home folder in which each program has one of its own. */
static const char *const shared_folders[] = {".cache",     ".config",      ".local",
                                             ".local/lib", ".local/share", ".local/state"};

static const char *const project_files[] = {
    "Cargo.toml",          "go.mod",        "go.work",        "package.json",
    "pnpm-workspace.yaml", "pom.xml",       "pyproject.toml", "settings.gradle",
    "settings.gradle.kts", "tsconfig.json", "Gemfile",
};

/* Container engines and systemd put secrets there, often readable by all. */
static const char *const secret_stores[] = {"/run/secrets", "/run/credentials", "/var/run/secrets"};

/* How far a system folder is searched for secrets. */
enum { SECRET_DEPTH = 3 };

/* Other people's home folders count too, since root can read them. */
static bool is_home_or_above(const char *folder)
{
    AUTO_FREE char *parent = path_parent(folder);

    return holds_home(NULL, folder) || streq(folder, getenv("HOME") ?: "") ||
           streq(folder, "/root") || streq(folder, "/home") || streq(parent, "/home");
}

/* The part of `path` beneath the deepest folder that is a home folder or above one. */
static const char *part_in_home(const char *path)
{
    AUTO_FREE char *folder = xstrdup(path);

    while (!is_home_or_above(folder)) {
        AUTO_FREE char *child = folder;

        folder = path_parent(child);
    }
    return path_under(path, folder);
}

static bool is_wide_as_spelled(const char *path)
{
    const char *rest = part_in_home(path);

    for (size_t i = 0; i < COUNT(shared_folders); i++)
        if (streq(rest, shared_folders[i]))
            return true;
    return !*rest;
}

bool is_too_wide(const char *path)
{
    AUTO_FREE char *real = realpath(path, NULL);

    return is_wide_as_spelled(path) || (real && is_wide_as_spelled(real));
}

char *program_folder_of(const char *path)
{
    const char *rest = part_in_home(path);

    for (const char *end = rest; *rest == '.' && (end = strchr(end + 1, '/'));) {
        AUTO_FREE char *folder = xstrndup(path, (size_t)(end - path));

        if (!is_too_wide(folder))
            return take_pointer(&folder);
    }
    return NULL;
}

static bool is_folder(const char *path)
{
    struct stat status;

    return stat(path, &status) == 0 && S_ISDIR(status.st_mode);
}

/* Whether the row's pattern starts at `name`, which is a component of `path`. */
static bool matches_from(const struct sensitive *row, const char *path, const char *name,
                         bool is_in_home)
{
    AUTO_FREE char *first = xstrndup(name, strcspn(name, "/"));
    const char *more = sensitive_match(row, first);
    const char *rest = more ? after_prefix(name + strlen(first), more) : NULL;

    if (!rest || (*rest && *rest != '/') || (row->scope != IN_ANY_FOLDER && !is_in_home))
        return false;
    /* A folder named .env is a virtualenv. */
    return row->kind == SECRET_FOLDER || row->scope == IN_HOME || (!*rest && !is_folder(path));
}

static bool is_secret_as_spelled(const char *path)
{
    const char *in_home = part_in_home(path);

    for (const char *slash = path; slash && slash[1]; slash = strchr(slash + 1, '/'))
        for (const struct sensitive *row = sensitive_table(); row->pattern; row++)
            if (is_secret(row) && matches_from(row, path, slash + 1, slash + 1 == in_home))
                return true;
    return false;
}

bool is_named_like_secret(const char *path)
{
    AUTO_FREE char *real = realpath(path, NULL);

    return is_secret_as_spelled(path) || (real && is_secret_as_spelled(real));
}

/* Whether other users lack the right `mode`. An ordinary caller's own files are not the system's.
 */
static bool is_closed(int folder, const char *name, mode_t mode)
{
    struct stat status;

    return fstatat(folder, name, &status, AT_SYMLINK_NOFOLLOW) == 0 && !(status.st_mode & mode) &&
           (status.st_uid == 0 || status.st_uid != geteuid());
}

static int stop_at_secret(const struct tree_entry *entry, unsigned char type, void *found)
{
    if ((*(bool *)found = is_closed(entry->folder, entry->name, S_IROTH)))
        return -1;
    return entry->depth < SECRET_DEPTH && (type == DT_DIR || type == DT_UNKNOWN) ? TREE_DESCEND
                                                                                 : TREE_SKIP;
}

static int go_on(const struct tree_entry *entry, int number, void *context)
{
    (void)entry, (void)number, (void)context;
    return 0;
}

bool has_system_secret(const char *path)
{
    AUTO_FREE char *real = realpath(path, NULL);
    bool found = false;
    const struct tree_visitor visitor = {SECRET_DEPTH, stop_at_secret, go_on, &found};

    if (!real || !is_system_path(real))
        return false;
    for (size_t i = 0; i < COUNT(secret_stores); i++)
        if (path_under(real, secret_stores[i]))
            return true;
    for (const char *end = real; (end = strchr(end + 1, '/'));) {
        AUTO_FREE char *above = xstrndup(real, (size_t)(end - real));

        if (is_closed(AT_FDCWD, above, S_IXOTH))
            return true;
    }
    /* The closed files in a folder stay closed to an ordinary user's sandbox. */
    if (geteuid() != 0 || !is_folder(real))
        return is_closed(AT_FDCWD, real, S_IROTH);
    tree_walk(AT_FDCWD, real, &visitor);
    return found;
}

void advise_grant(struct denial *denial, enum grant_kind kind, const char *source,
                  const char *destination)
{
    denial->is_secret = denial->is_secret || is_named_like_secret(source);
    if (is_too_wide(source)) {
        denial->why = "its folder holds too much to advise; grant only the part that is needed";
    } else if (has_system_secret(source)) {
        denial->why = "the system keeps that, or a part of it, from other users, so no grant is "
                      "advised";
    } else if (denial->is_secret && is_folder(source)) {
        denial->why = "that is a folder of secrets; grant only the file that is needed";
    } else {
        denial->grant = grant_option(kind == GRANT_RW ? "--rw" : "--ro", source, destination);
        if (!denial->is_secret && streq(source, destination))
            denial->path = xstrdup(source);
        denial->is_writable = kind == GRANT_RW;
    }
}

char *git_folder_around(const struct view *view, const char *path)
{
    const char *dot_git = strstr(path, "/.git/");

    /* That of a worktree or a submodule may have any name. The outermost node comes first. */
    for (const struct node *node = view->nodes; node < view->nodes + view->count; node++)
        if (node->kind == NODE_BIND && path_under(path, node->path) && !streq(path, node->path) &&
            (node->origin == FROM_REPOSITORY || (node->origin == FROM_PROTECTION && !dot_git &&
                                                 is_git_folder(AT_FDCWD, node->source))))
            return xstrdup(node->path);
    return dot_git ? xasprintf("%.*s/.git", (int)(dot_git - path), path) : NULL;
}

static bool uses_git_folder(const char *top, const char *host)
{
    AUTO(git_folders_free) struct git_folders folders = {0};

    return top && host && git_folders_find(top, &folders) && path_under(host, folders.common.path);
}

/* The node that shows the checkout whose git folder is `git`. */
static const struct node *checkout_of(const struct place *git, const struct policy *policy,
                                      const struct view *view)
{
    AUTO_FREE char *top = policy->cwd ? git_checkout_around(policy->cwd) : NULL;
    AUTO_FREE char *above = path_parent(git->path);

    if (uses_git_folder(top, git->host) && view_shows(view, top))
        return view_cover(view, top);
    for (const struct node *node = view->nodes; node < view->nodes + view->count; node++)
        if (node->origin == FROM_GRANT && node->kind == NODE_BIND &&
            uses_git_folder(node->source, git->host))
            return node;
    return view_cover(view, above);
}

/* The option that makes a checkout writable. */
static char *checkout_option(const struct node *checkout, const char *git,
                             const struct policy *policy)
{
    const char *rest = policy->cwd ? path_under(policy->cwd, checkout->path) : NULL;
    AUTO_FREE char *top = path_parent(git);

    if (checkout->origin != FROM_GRANT || checkout->kind != NODE_BIND ||
        (rest && (!*rest || (policy->whole_repository && !is_too_wide(checkout->source)))))
        return xstrdup("-w");
    return is_too_wide(checkout->source) ? path_option("--rw", top)
                                         : grant_option("--rw", checkout->source, checkout->path);
}

void advise_git_write(struct denial *denial, const char *path, const char *git,
                      const struct policy *policy, const struct view *view)
{
    const char *rest = path + strlen(git);
    const bool is_hook = after_prefix(rest, "/hooks/");
    /* Git saves its settings by rename, so they need the whole folder. */
    const bool is_protected =
        is_hook || (!strstr(rest, "/refs/") &&
                    (after_prefix(path_name(path), "config") || strstr(rest, "hooks")));
    AUTO_FREE char *named = is_hook ? path_join(git, "hooks") : xstrdup(git);
    AUTO(place_free) struct place place = {0};
    const bool is_shown = view_resolve(view, named, &place) == 0 && place.host;
    const struct node *checkout =
        is_shown && !is_protected ? checkout_of(&place, policy, view) : NULL;

    if (checkout && !node_takes_writes(checkout)) {
        AUTO_FREE char *option = checkout_option(checkout, git, policy);

        denial->grant = xasprintf("%s --git-write", option);
    } else if (checkout && !policy->git_write) {
        denial->grant = xstrdup("--git-write");
    } else if (is_shown && (is_hook || streq(path_name(place.host), ".git"))) {
        denial->grant = grant_option("--rw", place.host, place.path);
    } else {
        denial->why = "that part of the repository is protected; change it outside the sandbox";
    }
}

char *unshown_repository(const struct policy *policy, const struct view *view)
{
    AUTO_FREE char *top = policy->cwd ? git_checkout_around(policy->cwd) : NULL;
    AUTO(git_folders_free) struct git_folders folders = {0};

    if (!top || policy->whole_repository || !view_shows(view, policy->cwd) ||
        view_shows(view, top) || is_too_wide(top) || !git_folders_find(top, &folders))
        return NULL;
    return take_pointer(&top);
}

bool is_project_file(const char *name)
{
    for (size_t i = 0; i < COUNT(project_files); i++)
        if (streq(name, project_files[i]))
            return true;
    return false;
}

bool is_single_file(const struct node *node)
{
    return node->kind == NODE_BIND && node->origin == FROM_GRANT && node->writable &&
           S_ISREG(node->type);
}

struct denial denial_of_rename(const struct view *view, const struct node *file)
{
    AUTO_FREE char *source = path_parent(file->source), *destination = path_parent(file->path);
    const struct node *around = view_parent(view, file);
    struct denial denial = {
        DENIAL_WRITE, xstrdup(file->path),
        .why = "a file that is granted singly can be written in place, but not saved by rename"};

    /* A grant of the folder would hide a secret, keep an autorun file read-only, or take the
     * place of /tmp or the home folder. */
    if (streq(path_name(file->source), path_name(file->path)) && !is_too_wide(source) &&
        !is_named_like_secret(file->source) && !is_sensitive_name(path_name(file->source)) &&
        !(around->kind == NODE_BIND && around->writable) &&
        !(around->kind == NODE_PRIVATE && streq(around->path, destination))) {
        denial.grant = grant_option("--rw", source, destination);
        denial.replaces = xstrdup(file->source);
    }
    return denial;
}
