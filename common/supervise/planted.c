#include "supervise/planted.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/openat2.h>
#include <stdlib.h>
#include <strings.h>
#include <unistd.h>

#include "base/file.h"
#include "base/host.h"
#include "base/path.h"
#include "protect/plan.h"
#include "state/owner.h"

/* A folder that is set aside has to be searched again under its new name. */
enum { MOST_PASSES = 64 };

static enum scan_entry enters(void *context, const char *folder)
{
    const struct planted_check *check = context;

    if (strings_search(&check->search->skipped, folder) ||
        is_guarded_original(check->view, folder, AT_FDCWD, folder))
        return SCAN_PASS;
    return is_dependency_folder(folder) ? SCAN_ENTER : SCAN_ENTER_WITH_LINKS;
}

/* Through such a link, a folder among dependencies looks like a folder of the project. */
static void finds_link(void *context, const char *folder, const char *name)
{
    struct planted_check *check = context;
    AUTO_FREE char *link = path_join(folder, name);
    struct stat status;

    if (stat(link, &status) < 0 || !S_ISDIR(status.st_mode) || is_dependency_folder(link) ||
        is_dependency_folder(check->search->source))
        return;
    AUTO_FREE char *target = realpath(link, NULL);

    if (target && search_reaches(check->search, target) && !search_scope(check->search, target) &&
        !strings_contain(&check->linked, target))
        strings_push(&check->linked, take_pointer(&target));
}

static unsigned scope_of(const struct planted_check *check, const char *folder)
{
    if (!check->linked_top)
        return search_scope(check->search, folder);
    AUTO_FREE char *beneath = xasprintf("%s/", check->linked_top);

    return is_among_dependencies(folder, beneath) ? 0 : IN_ANY_FOLDER;
}

static void finds(void *context, int at, const char *folder, const char *name)
{
    struct planted_check *check = context;
    const unsigned scope = scope_of(check, folder);

    if (strcasecmp(name, ".git") == 0)
        planted_check_git_entry(check, at, folder, name);
    else if (strcasecmp(name, "HEAD") == 0 && is_git_folder(at, "."))
        planted_check_git_folder(check, at, folder);
    for (const struct sensitive *row = sensitive_table(); scope && row->pattern; row++) {
        const char *rest =
            is_autorun(row) && (row->scope & scope) ? sensitive_match(row, name) : NULL;
        AUTO_FREE char *path = rest ? xasprintf("%s%s", name, rest) : NULL;

        if (path)
            planted_check_path(check, at, folder, path);
    }
}

/* Another user's unreadable folder was inaccessible to the sandbox too, or read-only there. */
static void is_closed(void *context, const char *folder, const struct stat *status)
{
    struct planted_check *check = context;

    errno = EACCES;
    if (status->st_uid == geteuid())
        planted_fail(check, folder);
    check->needs_owner |= check->has_subordinate_ids;
}

static void run_scan(struct planted_check *check, struct scan *scan, const char *top)
{
    const struct scan_visitor visitor = {enters, finds, is_closed, check, finds_link};
    struct error error;

    if (scan_run(scan, top, &visitor, &error) < 0 && check->result == 0) {
        check->error = error;
        check->result =
            error_context(&check->error, "cannot look for files that the host would run");
    }
}

static void check_linked(struct planted_check *check)
{
    for (size_t i = 0; i < check->linked.count; i++) {
        AUTO(scan_free) struct scan scan = {0};

        check->linked_top = check->linked.items[i];
        run_scan(check, &scan, check->linked_top);
    }
    check->linked_top = NULL;
    strings_free(&check->linked);
}

/* A new go.mod would turn the vendor folder beside it into dependencies, and no later run would
 * hide the secrets there. */
static void check_way_to_secret(struct planted_check *check, int top, const char *path)
{
    const struct search *search = check->search;
    AUTO_FREE char *folder = path_parent(path), *above = path_parent(folder);

    if (!search_reaches(search, folder))
        return;
    for (const struct sensitive *row = sensitive_table(); row->pattern; row++) {
        AUTO_FREE char *file = row->beside && streq(row->pattern, path_name(folder))
                                   ? path_join(above, row->beside)
                                   : NULL;

        if (file)
            planted_check_path(check, top, search->source, path_under(file, search->source));
    }
    check_way_to_secret(check, top, folder);
}

static void check_secrets(struct planted_check *check, int top)
{
    const struct view *view = check->view;

    for (const struct node *node = view->nodes; node < view->nodes + view->count; node++) {
        AUTO_FREE char *host = node->is_secret ? secret_host_path(view, node) : NULL;

        if (host && !node->is_among_dependencies)
            check_way_to_secret(check, top, host);
    }
}

void planted_hold_folders(struct planted_check *check)
{
    const struct view *view = check->view;

    check->folders = xcalloc(view->protection->search_count, sizeof(*check->folders));
    for (size_t i = 0; i < view->protection->search_count; i++)
        check->folders[i] =
            open(view->protection->searches[i].source, O_PATH | O_DIRECTORY | O_CLOEXEC);
}

static void follow_move(struct planted_check *check, struct search *search)
{
    const int folder =
        check->folders ? check->folders[search - check->view->protection->searches] : -1;
    AUTO_FREE char *name = fd_path(folder, NULL), *source = read_link(AT_FDCWD, name);
    struct stat status;

    if (source && !streq(source, search->source) && fstat(folder, &status) == 0 && status.st_nlink)
        search_move(check->view, search, source);
}

static void check_search(struct planted_check *check, struct search *search)
{
    const struct view *view = check->view;

    follow_move(check, search);
    AUTO_CLOSE int top =
        open_resolved(AT_FDCWD, search->source, O_PATH | O_DIRECTORY, RESOLVE_NO_SYMLINKS);

    check->search = search;
    if (top < 0) {
        planted_fail(check, search->source);
        return;
    }
    run_scan(check, &search->scan, search->source);
    check_linked(check);
    check_secrets(check, top);
    for (size_t i = 0; i < view->protection->guarded_count; i++) {
        const char *rest = search_reaches(search, view->protection->guarded[i].path);

        if (rest)
            planted_check_path(check, top, search->source, rest);
    }
}

static int check_all(void *context, struct error *error)
{
    struct planted_check *check = context;
    unsigned passes = 0;

    do {
        check->has_acted = check->needs_owner = false;
        check->result = 0;
        for (size_t i = 0; i < check->view->protection->search_count; i++)
            if (check->view->protection->searches[i].is_watched)
                check_search(check, &check->view->protection->searches[i]);
    } while (check->has_acted && ++passes < MOST_PASSES);
    if (check->has_acted && check->result == 0)
        return fail(error, "files that the host would run keep appearing in '%s'",
                    check->search->source);
    if (check->result < 0)
        *error = check->error;
    return host_calls_check(error) < 0 ? -1 : check->result;
}

int planted_check_run(struct planted_check *check, struct error *error)
{
    int result = check_all(check, error);

    strings_free(&check->seen_before);
    check->seen_before = check->seen;
    check->seen = (struct strings){0};
    strings_sort(&check->seen_before);
    if (!check->needs_owner || geteuid() == 0)
        return result;
    /* The sandbox made a folder or file unreadable. The child cannot return its `seen` list. */
    check->at_once = true;
    return run_as_owner(check->has_subordinate_ids, check_all, check, error);
}
