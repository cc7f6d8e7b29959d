/* What git needs beyond the folder that was granted: the rest of the checkout for --repo, and the
 * repository of a linked worktree or a submodule. */
#include <stdlib.h>

#include "base/path.h"
#include "protect/repository.h"
#include "protect/steps.h"

/* The top of the checkout above the current folder, or NULL. As for git, a .git in another user's
 * folder, such as /tmp, does not count. */
static char *find_top_above(const char *cwd)
{
    AUTO_FREE char *top = cwd ? git_checkout_around(cwd) : NULL;
    AUTO(git_folders_free) struct git_folders folders = {0};
    struct stat ours, theirs;

    return top && !streq(top, cwd) && git_folders_find(top, &folders) &&
                   host_stat(cwd, &ours) == 0 && host_stat(folders.own.path, &theirs) == 0 &&
                   ours.st_uid == theirs.st_uid
               ? take_pointer(&top)
               : NULL;
}

static void add_grant(struct grants *grants, struct grant grant)
{
    grants->items = array_grow(grants->items, grants->count, sizeof(grant));
    grants->items[grants->count++] = grant;
}

static bool is_at(const struct grant *grant, const char *folder)
{
    AUTO_FREE char *real = grant->source && folder ? host_realpath(grant->source) : NULL;

    /* A trusted grant that has come to lead here is left for the view to refuse. */
    return real && streq(real, folder) && streq(real, grant->target ?: real);
}

static bool is_granted(const struct grants *grants, const char *path, bool only_copies)
{
    for (const struct grant *grant = grants->items; grant < grants->items + grants->count;
         grant++) {
        AUTO_FREE char *real = grant->source ? host_realpath(grant->source) : NULL;

        if (real && (only_copies ? grant->kind == GRANT_COW &&
                                       (path_under(path, real) || path_under(real, path))
                                 : streq(real, path)))
            return true;
    }
    return false;
}

/* A commit in a copy of a linked worktree or a submodule needs a copy of the repository too. */
static void copy_repositories(struct grants *grants)
{
    for (size_t i = 0, count = grants->count; i < count; i++) {
        AUTO(git_folders_free) struct git_folders folders = {0};
        AUTO_FREE char *top = grants->items[i].kind == GRANT_COW && !grants->items[i].destination
                                  ? host_realpath(grants->items[i].source)
                                  : NULL;

        if (top && git_folders_find(top, &folders) &&
            !is_granted(grants, folders.common.path, true) &&
            !is_granted(grants, folders.common.path, false))
            add_grant(grants, (struct grant){GRANT_COW, .source = xstrdup(folders.common.path)});
    }
}

int grants_extend(const struct policy *policy, const char *account_home, struct grants *grants,
                  struct error *error)
{
    AUTO_FREE char *cwd = policy->whole_repository ? host_cwd() : NULL, *top = find_top_above(cwd);

    *grants = (struct grants){0};
    if (top && (holds_home(account_home, top) || is_system_top(top)))
        return fail(
            error, "--repo: the repository is all of '%s'; grant that by name if you mean it", top);
    /* First, so that a grant of the current folder overrides it. */
    if (top && !policy->no_cwd && !is_granted(&policy->grants, top, false))
        add_grant(grants, (struct grant){GRANT_RO, .source = xstrdup(top)});
    for (size_t i = 0; i < policy->grants.count; i++) {
        struct grant grant = policy->grants.items[i];

        if (top && is_at(&grant, cwd) && grant.destination)
            return fail(error,
                        "--repo cannot extend a grant with a destination; grant '%s' instead", top);
        if (top && is_at(&grant, cwd))
            grant = (struct grant){grant.kind, .source = xstrdup(top)};
        add_grant(grants, grant);
    }
    if (policy->git_write)
        copy_repositories(grants);
    return 0;
}

/* The node is separate from the checkout's, so that its search is watched whatever the policy. */
static void make_writable(struct view *view, const struct node *checkout, const char *common)
{
    const char *rest = path_under(common, checkout->source);
    AUTO_FREE char *inside = rest ? path_join(checkout->path, rest) : xstrdup(common);
    const struct node *cover = view_cover(view, inside);
    const char *beneath = path_under(inside, cover->path);
    AUTO_FREE char *shown = cover->kind == NODE_BIND ? path_join(cover->source, beneath) : NULL;
    struct node node = *cover;

    /* A grant that names the repository decides for it. */
    if (!shown || !streq(shown, common) || cover->copied ||
        (cover->origin == FROM_GRANT && !*beneath) ||
        (cover->origin == FROM_REPOSITORY && cover->writable))
        return;
    node.origin = FROM_REPOSITORY;
    node.writable = true;
    node.owned = checkout->owned;
    node.uid = checkout->uid;
    node.gid = checkout->gid;
    view_put_part(view, node, beneath, S_IFDIR);
}

static void show_repository(struct view *view, const char *path, const char *top, bool git_write)
{
    AUTO(git_folders_free) struct git_folders folders = {0};

    if (!git_folders_find(top, &folders))
        return;
    if (!path_under(folders.common.path, view_find(view, path)->source)) {
        add_implicit(view, &folders.common, FROM_REPOSITORY);
        view_mirror_links(view, &folders.own);
    }
    if (git_write && view_find(view, path)->writable)
        make_writable(view, view_find(view, path), folders.common.path);
}

void show_repositories(struct view *view, const struct view_request *request)
{
    AUTO(strings_free) struct strings paths = {0};
    AUTO_FREE char *cwd = host_cwd();

    for (const struct node *node = view->nodes; node < view->nodes + view->count; node++)
        if (node->kind == NODE_BIND && S_ISDIR(node->type) &&
            (node->origin == FROM_CWD || node->origin == FROM_GRANT))
            strings_add(&paths, node->path);
    for (size_t i = 0; request->implicit_grants && i < paths.count; i++) {
        AUTO_FREE char *source = xstrdup(view_find(view, paths.items[i])->source);
        AUTO_FREE char *top = cwd && path_under(cwd, source) ? git_checkout_around(cwd) : NULL;

        show_repository(view, paths.items[i], source, request->policy->git_write);
        /* The current folder may be one of several checkouts in a grant. */
        if (top && path_under(top, source) && !streq(top, source))
            show_repository(view, paths.items[i], top, request->policy->git_write);
    }
}
