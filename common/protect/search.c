#include <fcntl.h>
#include <unistd.h>

#include "base/path.h"
#include "base/text.h"
#include "policy/types.h"
#include "protect/steps.h"
#include "state/owner.h"

/* Every sandbox sees these, and nobody keeps secrets in them. */
static const char *const software_trees[] = {"/usr", "/opt", "/nix", "/gnu", "/snap", "/boot"};

struct searcher {
    struct search *search;
    bool is_foreign;       /* root's sandbox has no owner's rights here */
    struct strings closed; /* the folders that could not be listed */
};

const char *search_reaches(const struct search *search, const char *host)
{
    const char *rest = path_under(host, search->source);

    for (size_t i = 0; rest && i < search->skipped.count; i++)
        if (path_under(host, search->skipped.items[i]))
            return NULL;
    return rest && *rest ? rest : NULL;
}

unsigned search_scope(const struct search *search, const char *folder)
{
    if (is_among_dependencies(folder, search->source))
        return 0;
    return IN_ANY_FOLDER |
           (streq(folder, search->source) || strings_contain(&search->homes, folder) ? IN_DOTFILES
                                                                                     : 0);
}

static bool is_software(const char *folder)
{
    for (size_t i = 0; i < COUNT(software_trees); i++)
        if (streq(folder, software_trees[i]))
            return true;
    return false;
}

/* Within .git, only the parts that hold other repositories' folders are searched. */
static bool is_git_data(const char *folder)
{
    const size_t before = strlen("/.git/");
    const char *name = path_name(folder);

    return name - folder >= (long)before && after_prefix(name - before, "/.git/") &&
           !streq(name, "modules") && !streq(name, "worktrees");
}

static bool is_home(const char *folder)
{
    const char *user = after_prefix(folder, "/home/") ?: after_prefix(folder, "/var/home/");

    return (user && !strchr(user, '/')) || streq(folder, "/root");
}

static void add_home_once(struct strings *homes, const char *home)
{
    if (home && !streq(home, "/") && !strings_contain(homes, home))
        strings_add(homes, home);
}

static bool is_closed_to_others(const struct searcher *searcher, const char *folder)
{
    struct stat status;

    return searcher->is_foreign && host_lstat(folder, &status) == 0 && !(status.st_mode & S_IXOTH);
}

static enum scan_entry enters(void *context, const char *folder)
{
    const struct searcher *searcher = context;
    struct search *search = searcher->search;
    const bool is_dependency = is_dependency_folder(folder);

    if (strings_search(&search->skipped, folder) || is_git_data(folder) ||
        is_closed_to_others(searcher, folder))
        return SCAN_PASS;
    /* A repository among dependencies is to be protected like any other. */
    if (!search->is_writable && (is_dependency || is_software(folder)))
        return SCAN_PASS;
    if (is_home(folder))
        add_home_once(&search->homes, folder);
    /* supervise/planted.c needs the links, and starts from this scan. */
    return search->is_writable && !is_dependency ? SCAN_ENTER_WITH_LINKS : SCAN_ENTER;
}

static void finds(void *context, int fd, const char *folder, const char *name)
{
    const struct searcher *searcher = context;

    (void)fd;
    strings_push(&searcher->search->found, path_join(folder, name));
}

static void is_closed(void *context, const char *folder, const struct stat *status)
{
    struct searcher *searcher = context;

    (void)status;
    strings_add(&searcher->closed, folder);
}

/* Lists an unreadable folder with its owner's rights. Fails on a sensitive file: it
 * cannot be covered. */
static int check_closed(void *context, struct error *error)
{
    struct search search = {.source = context};
    struct searcher searcher = {.search = &search};

    if (scan_run(&search.scan, search.source,
                 &(struct scan_visitor){enters, finds, is_closed, .context = &searcher}, error) < 0)
        return -1;
    return search.found.count
               ? fail(error, "you cannot list it, but a sandbox could make it readable")
               : 0;
}

static int refuse_folder(const char *folder, struct error *error)
{
    AUTO_FREE char *quoted = text_quote(folder), *option = path_option("--hide", folder);

    error_context(error, "cannot protect the files in '%s'", folder);
    return error_remedy(error, "run chmod u+rx %s, or add %s", quoted, option);
}

/* A sandbox can chmod an unreadable folder of the caller's, and with --root one of
 * any mapped id. */
static int handle_closed(struct view *view, struct search *search, const char *folder, bool is_root,
                         struct error *error)
{
    struct stat status;

    if (host_lstat(folder, &status) < 0)
        return 0;
    if ((status.st_uid == geteuid() || is_root) &&
        run_as_owner(is_root, check_closed, (char *)folder, error) < 0)
        return refuse_folder(folder, error);
    if (status.st_uid == geteuid() || !search->is_writable || access(folder, X_OK) < 0)
        return 0;
    /* Another user's folder, which we could not check for files that the sandbox leaves. */
    if (streq(folder, search->source) && search->is_watched) {
        fail(error, "cannot watch '%s' for files that the host would run: you cannot list it",
             folder);
        return error_remedy(error, "add --allow-autorun");
    }
    pin(view, folder, S_IFDIR, false);
    return 0;
}

static void list_skipped(const struct view *view, struct search *search)
{
    for (const struct node *node = view->nodes; node < view->nodes + view->count; node++) {
        const char *rest = path_under(node->path, search->path);

        if (rest && *rest)
            strings_push(&search->skipped, path_join(search->source, rest));
    }
    strings_sort(&search->skipped);
}

void search_save(struct search *search)
{
    scan_save(&search->scan, search->source, search->is_writable);
}

static int run_search(struct view *view, struct search *search, const struct view_request *request,
                      struct error *error)
{
    struct searcher searcher = {search, .is_foreign = geteuid() == 0 &&
                                                      !view_cover(view, search->path)->owned};
    const struct scan_visitor visitor = {enters, finds, is_closed, .context = &searcher};

    if (is_closed_to_others(&searcher, search->source))
        return 0;
    list_skipped(view, search);
    search->homes = caller_homes(request->spec.account_home);
    if (is_home(search->source))
        add_home_once(&search->homes, search->source);
    if (!search->is_writable &&
        (is_dependency_folder(search->source) || is_software(search->source)))
        return 0;
    scan_load(&search->scan, search->source, search->is_writable);
    int result = scan_run(&search->scan, search->source, &visitor, error);

    if (result < 0)
        error_remedy(error, "leave that folder out with --hide");
    for (size_t i = 0; result == 0 && i < searcher.closed.count; i++)
        result =
            handle_closed(view, search, searcher.closed.items[i], request->policy->root, error);
    strings_free(&searcher.closed);
    /* A view that is only for inspection writes no cache. */
    if (request->spec.state_folder)
        search_save(search);
    if (!search->is_watched)
        scan_free(&search->scan);
    return result;
}

/* Whether it is a git folder or a part of one. Judged by the name, which no sandbox can change. */
static bool is_named_repository(const char *folder)
{
    const char *suffix = strrchr(path_name(folder), '.');
    AUTO_FREE char *own = path_join(folder, ".git");

    return (suffix && streq(suffix, ".git") && access(own, F_OK) < 0) || strstr(folder, "/.git/");
}

static void add_search(struct view *view, const struct policy *policy, const struct node *cover,
                       const char *path)
{
    view->protection->searches =
        array_grow(view->protection->searches, view->protection->search_count,
                   sizeof(*view->protection->searches));
    struct search *search = &view->protection->searches[view->protection->search_count++];

    search->path = xstrdup(path);
    search->source = path_join(cover->source, path_under(path, cover->path));
    search->granted = cover->origin == FROM_GRANT ? xstrdup(cover->source) : NULL;
    search->is_writable = cover->writable;
    search->is_repository = cover->origin == FROM_REPOSITORY;
    search->is_watched =
        cover->writable &&
        (search->is_repository || (!policy->allow_autorun && !is_named_repository(search->source)));
}

/* The current folder has no node of its own if it shows already, as under /opt. */
static void add_cwd_search(struct view *view, const struct policy *policy)
{
    AUTO_FREE char *cwd = host_cwd();

    if (!cwd || is_system_top(cwd) || view_find(view, cwd) || !view_shows(view, cwd))
        return;
    const struct node *cover = view_cover(view, cwd);

    if (cover->kind == NODE_BIND && !cover->writable)
        add_search(view, policy, cover, cwd);
}

int search_grants(struct view *view, const struct view_request *request, struct error *error)
{
    const struct policy *policy = request->policy;

    for (const struct node *node = view->nodes; node < view->nodes + view->count; node++)
        if (node->kind == NODE_BIND && S_ISDIR(node->type) &&
            (node->origin == FROM_GRANT || node->origin == FROM_CWD ||
             node->origin == FROM_REPOSITORY) &&
            (node->writable || !policy->show_secrets))
            add_search(view, policy, node, node->path);
    if (request->implicit_grants && !policy->show_secrets)
        add_cwd_search(view, policy);
    for (size_t i = 0; i < view->protection->search_count; i++)
        if (run_search(view, &view->protection->searches[i], request, error) < 0)
            return -1;
    return 0;
}

bool view_is_watched(const struct view *view)
{
    for (size_t i = 0; i < view->protection->search_count; i++)
        if (view->protection->searches[i].is_watched)
            return true;
    return false;
}
