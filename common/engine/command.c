#include "engine/command.h"

#include <unistd.h>

#include "base/host.h"
#include "base/path.h"
#include "base/text.h"
#include "engine/environment.h"

enum match { ABSENT, PRESENT, EXECUTABLE };

/* Looks inside `view`, or on the host if that is NULL. */
static enum match examine(const struct view *view, const char *path)
{
    AUTO(place_free) struct place place = {0};
    struct stat status;

    if (view) {
        if (view_resolve(view, path, &place) < 0 || !place.host)
            return ABSENT;
        path = place.host;
    }
    if (host_stat(path, &status) < 0 || S_ISDIR(status.st_mode))
        return ABSENT;
    if (access(path, X_OK) == 0)
        return EXECUTABLE;
    host_call_failed(path);
    return PRESENT;
}

/* As in a shell: the first executable match, or else the first match, which then gives 126. */
static char *search(const struct view *view, const char *path_list, const char *cwd,
                    const char *name)
{
    AUTO(strings_free) struct strings folders = strings_split(path_list, ':');
    AUTO_FREE char *first = NULL;

    for (size_t i = 0; i < folders.count; i++) {
        AUTO_FREE char *folder = path_join(cwd, folders.items[i]);
        AUTO_FREE char *path = path_join(folder, name);
        enum match match = examine(view, path);

        if (match == EXECUTABLE)
            return take_pointer(&path);
        if (match == PRESENT && !first)
            first = take_pointer(&path);
    }
    return take_pointer(&first);
}

/* Suggests a grant of the path as it is spelled, since that also shows the links along it. */
static char *refuse_hidden(const struct view *view, const char *name, const char *path,
                           struct error *error)
{
    AUTO(place_free) struct place place = {0};
    AUTO_FREE char *folder = path_parent(path);
    struct stat status;
    bool is_link = host_lstat(path, &status) == 0 && S_ISLNK(status.st_mode);
    bool is_bin = streq(path_name(folder), "bin") && !is_link;
    AUTO_FREE char *grant = text_quote(is_bin ? folder : path);

    if (view_resolve(view, path, &place) == 0 &&
        view_cover(view, place.path)->origin == FROM_HIDING)
        fail(error, "cannot run '%s': '%s' is hidden by --hide", name, path);
    else
        fail(error, "cannot run '%s': '%s' is not in the sandbox; add --ro %s", name, path, grant);
    error->status = STATUS_NOT_FOUND;
    return NULL;
}

static char *find_by_path(const struct policy *policy, const struct view *view, const char *cwd,
                          struct error *error)
{
    const char *name = policy->command[0];
    AUTO_FREE char *inside = path_join(view->start, name);
    AUTO_FREE char *host = path_join(policy->chdir ? view->start : cwd, name);

    if (!policy_replaces_system(policy) && !policy->is_for_client && !path_under(host, "/proc") &&
        !path_under(host, "/dev") && examine(view, inside) == ABSENT &&
        examine(NULL, host) != ABSENT)
        return refuse_hidden(view, name, host, error);
    return xstrdup(name);
}

static char *find(const struct policy *policy, const struct view *view,
                  const struct strings *environment, struct error *error)
{
    const char *name = policy->command[0];
    AUTO_FREE char *cwd = host_cwd();
    AUTO_FREE char *path = NULL;

    if (strchr(name, '/'))
        return find_by_path(policy, view, cwd ?: "/", error);
    if (environment_has_callers_path(policy))
        path = search(NULL, callers_path(), policy->chdir ? view->start : cwd ?: "/", name);
    if (path && examine(view, path) == ABSENT)
        return refuse_hidden(view, name, path, error);
    /* A grant with a destination may put a program where the host has none. */
    if (!path)
        path = search(view, strings_lookup(environment, "PATH") ?: USUAL_PATH, view->start, name);
    if (!path) {
        fail(error, "cannot run '%s': command not found", name);
        error->status = STATUS_NOT_FOUND;
    }
    return take_pointer(&path);
}

int command_prepare(const struct policy *policy, const struct view *view, struct launch *launch,
                    struct error *error)
{
    launch->arguments = policy->command;
    launch->path =
        policy->command[0] ? find(policy, view, &launch->environment, error) : xstrdup("");
    return launch->path ? 0 : -1;
}
