#include "supervise/advice.h"

#include <stdlib.h>

#include "base/host.h"
#include "base/path.h"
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

void advise_grant(struct denial *denial, enum grant_kind kind, const char *source,
                  const char *destination)
{
    denial->is_secret = denial->is_secret || is_named_like_secret(source);
    if (is_too_wide(source)) {
        denial->why = "its folder holds too much to advise; grant only the part that is needed";
    } else if (denial->is_secret && is_folder(source)) {
        denial->why = "that is a folder of secrets; grant only the file that is needed";
    } else {
        denial->grant = grant_option(kind == GRANT_RW ? "--rw" : "--ro", source, destination);
        if (!denial->is_secret && streq(source, destination))
            denial->path = xstrdup(source);
        denial->is_writable = kind == GRANT_RW;
    }
}

/* The folder to grant by name for the part `rest` of a .git that --git-write does not open. Git
 * saves its settings by rename, so they need the whole of .git. */
static char *folder_to_name(const char *git, const char *rest)
{
    AUTO_FREE char *path = path_join(git, rest);

    if (after_prefix(rest, "hooks/"))
        return path_join(git, "hooks");
    bool is_ref = strstr(path + strlen(git), "/refs/");

    return !is_ref && (after_prefix(path_name(path), "config") || strstr(rest, "hooks"))
               ? xstrdup(git)
               : NULL;
}

void advise_git_write(struct denial *denial, const char *path, const struct policy *policy,
                      const struct view *view)
{
    const char *rest = strstr(path, "/.git/") + strlen("/.git/");
    AUTO_FREE char *git = xstrndup(path, (size_t)(rest - 1 - path));
    AUTO_FREE char *top = path_parent(git), *cwd = host_cwd();
    AUTO_FREE char *named = folder_to_name(git, rest);
    const struct node *checkout = view_cover(view, top);
    const bool is_elsewhere = checkout->origin == FROM_GRANT && checkout->kind == NODE_BIND &&
                              !(cwd && streq(checkout->path, cwd));
    const bool is_writable =
        is_elsewhere || !cwd ? checkout->writable : view_cover(view, cwd)->writable;
    AUTO(place_free) struct place place = {0};

    if (named || (policy->git_write && is_writable)) {
        if (view_resolve(view, named ?: git, &place) == 0 && place.host)
            denial->grant = grant_option("--rw", place.host, place.path);
        else
            denial->why = "git's settings and hooks need a grant by name";
    } else if (is_writable) {
        denial->grant = xstrdup("--git-write");
    } else {
        AUTO_FREE char *folder = is_elsewhere && !is_too_wide(checkout->source)
                                     ? grant_option("--rw", checkout->source, checkout->path)
                                 : is_elsewhere ? path_option("--rw", top)
                                                : xstrdup("-w");

        denial->grant = xasprintf("%s --git-write", folder);
    }
}

char *unshown_repository(const struct policy *policy, const struct view *view)
{
    AUTO_FREE char *cwd = host_cwd();
    AUTO_FREE char *within = cwd ? path_join(cwd, ".git") : NULL;
    AUTO_FREE char *entry = within ? git_entry_above(within) : NULL;
    AUTO_FREE char *top = entry ? path_parent(entry) : NULL;
    AUTO(place_free) struct place folder = {0};

    if (!top || policy->whole_repository || !view_shows(view, cwd) || view_shows(view, top) ||
        is_too_wide(top) || git_folder_find(entry, &folder) < 0)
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
