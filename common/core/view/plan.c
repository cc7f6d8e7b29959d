#include "core/view/plan.h"

#include <errno.h>
#include <unistd.h>

#include "base/path.h"
#include "core/view/steps.h"

static int add_root(struct view *view, const struct view_request *request, struct error *error)
{
    const struct policy *policy = request->policy;

    if (request->image) {
        add_image(view, request);
        return 0;
    }
    if (!policy_replaces_system(policy))
        add_system_folders(view);
    else if (policy->rootfs && add_rootfs(view, policy->rootfs, error) < 0)
        return -1;
    add_home(view, request);
    if (!policy_replaces_system(policy))
        add_config(view, request);
    return 0;
}

static int plan_shown(struct view *view, const struct view_request *request, struct error *error)
{
    const struct policy *policy = request->policy;
    AUTO_FREE char *cwd = look_cwd();

    if (add_root(view, request, error) < 0 || add_grants(view, &policy->grants, error) < 0)
        return -1;

    if (request->implicit_grants && !policy->no_cwd && cwd)
        add_cwd(view, request, cwd);
    if (cwd)
        mirror_spelled_cwd(view, cwd);
    if (request->implicit_grants && !policy->no_toolchains && !policy_replaces_system(policy))
        add_toolchains(view, request);
    if (policy->network != NETWORK_NONE)
        add_resolver(view, policy->network);
    return 0;
}

/* Where the current folder is to be found inside, or NULL. */
static char *find_cwd(const struct view *view)
{
    AUTO(place_free) struct place place = {0};
    AUTO_FREE char *cwd = look_cwd();

    if (!cwd)
        return NULL;
    if (view_resolve(view, cwd, &place) == 0 && S_ISDIR(place.type)) {
        enum node_origin origin = view_cover(view, place.path)->origin;

        if (origin == FROM_CWD || origin == FROM_GRANT || view_shows(view, cwd))
            return take_pointer(&cwd);
    }
    return NULL;
}

static char *choose_start(const struct view *view, const struct view_request *request)
{
    if (request->policy->chdir) {
        AUTO_FREE char *folder = path_expand_tilde(request->policy->chdir, view->home);

        return path_join("/", folder);
    }
    AUTO_FREE char *cwd = find_cwd(view);

    return request->image ? image_start(request, cwd) : xstrdup(cwd ?: view->home);
}

static int plan(struct view *view, const struct view_request *request, struct error *error)
{
    const struct policy *policy = request->policy;

    view_make(view, NODE_FOLDER, FROM_SANDBOX, "/", NULL);
    add_sandbox_folders(view);
    if (policy->container.root) {
        view->start = xstrdup(policy->chdir ?: "/");
        return add_container(view, policy->container.root, error);
    }
    if (plan_shown(view, request, error) < 0)
        return -1;
    if ((request->state_folder && protect_own_folders(view, request, error) < 0) ||
        hide_paths(view, &policy->hidden, error) < 0 || search_grants(view, request, error) < 0)
        return -1;
    if (!policy->show_secrets)
        hide_secrets(view, request);
    protect_repositories(view);
    protect_autorun_files(view);
    if (request->state_folder)
        protect_results(view, policy);
    if (tell_git_of_hidden(view, error) < 0 || make_mount_points(view, error) < 0)
        return -1;
    close_parents(view);
    pin_parents(view);
    view->start = choose_start(view, request);
    return 0;
}

int view_plan(struct view *view, const struct view_request *request, struct error *error)
{
    int result = plan(view, request, error);

    return look_check(error) < 0 ? -1 : result;
}

char *node_describe(const struct node *node)
{
    static const char *const kinds[] = {
        [NODE_BIND] = "ro",       [NODE_FOLDER] = "folder", [NODE_FILE] = "file",
        [NODE_LINK] = "link",     [NODE_PROC] = "proc",     [NODE_PTS] = "devpts",
        [NODE_PRIVATE] = "tmpfs",
    };
    const char *kind = node->origin == FROM_HIDING ? "hidden" : kinds[node->kind];

    if (node->kind == NODE_LINK)
        return xasprintf("%-6s %s -> %s", kind, node->path, node->source);
    if (node->kind == NODE_BIND && node->writable)
        kind = S_ISCHR(node->type) || S_ISBLK(node->type) ? "device" : "rw";
    if (node->copied)
        kind = node_is_cow(node) ? "cow" : "image";
    if (node->kind == NODE_BIND && !streq(node->source, node->path))
        return xasprintf("%-6s %s from %s", kind, node->path, node->source);
    return xasprintf("%-6s %s", kind, node->path);
}
