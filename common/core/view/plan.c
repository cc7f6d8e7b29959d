#include "core/view/plan.h"

#include <unistd.h>

#include "base/path.h"
#include "core/view/steps.h"

static int add_root(struct view *view, const struct view_spec *spec, struct error *error)
{
    if (spec->image.root) {
        add_image(view, spec);
        return 0;
    }
    if (!spec->replaces_system)
        add_system_folders(view);
    else if (spec->rootfs && add_rootfs(view, spec->rootfs, error) < 0)
        return -1;
    add_home(view, spec);
    if (!spec->replaces_system)
        add_config(view, spec);
    return 0;
}

static int plan_shown(struct view *view, const struct view_spec *spec, struct error *error)
{
    AUTO_FREE char *cwd = host_cwd();

    if (add_root(view, spec, error) < 0 || add_grants(view, &spec->grants, error) < 0)
        return -1;

    if (spec->shows_cwd && cwd)
        add_cwd(view, spec, cwd);
    if (cwd)
        mirror_spelled_cwd(view, cwd);
    if (spec->network != NETWORK_NONE || spec->has_name_server)
        add_resolver(view, spec->network);
    return 0;
}

/* Where the current folder is to be found inside, or NULL. */
static char *find_cwd(const struct view *view)
{
    AUTO(place_free) struct place place = {0};
    AUTO_FREE char *cwd = host_cwd();

    if (!cwd)
        return NULL;
    if (view_resolve(view, cwd, &place) == 0 && S_ISDIR(place.type)) {
        enum node_origin origin = view_cover(view, place.path)->origin;

        if (origin == FROM_CWD || origin == FROM_GRANT || view_shows(view, cwd))
            return take_pointer(&cwd);
    }
    return NULL;
}

static char *choose_start(const struct view *view, const struct view_spec *spec)
{
    if (spec->chdir) {
        AUTO_FREE char *folder = path_expand_tilde(spec->chdir, view->home);

        return path_join("/", folder);
    }
    AUTO_FREE char *cwd = find_cwd(view);

    return spec->image.root ? image_start(spec, cwd) : xstrdup(cwd ?: view->home);
}

int view_begin(struct view *view, const struct view_spec *spec, struct error *error)
{
    view_make(view, NODE_FOLDER, FROM_SANDBOX, "/", NULL);
    add_sandbox_folders(view);
    if (spec->container_root) {
        view->start = xstrdup(spec->chdir ?: "/");
        return add_container(view, spec->container_root, error);
    }
    return plan_shown(view, spec, error);
}

int view_finish(struct view *view, const struct view_spec *spec, struct error *error)
{
    if (spec->state_folder)
        protect_results(view, spec);
    if (make_mount_points(view, error) < 0)
        return -1;
    close_parents(view);
    pin_parents(view);
    view->start = choose_start(view, spec);
    return 0;
}
