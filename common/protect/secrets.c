/* Hiding the secrets in the folders that a view shows, unless they are granted by name. */
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <strings.h>
#include <unistd.h>

#include "base/path.h"
#include "policy/types.h"
#include "protect/repository.h"
#include "protect/steps.h"
#include "sensitive/git-config.h"

/* A larger file is assumed to be neither a key nor a list of settings. */
enum { LARGEST_SECRET = 1 << 20 };

struct secret {
    char *path; /* on the host; ends in a slash for a folder */
    enum sensitive_kind kind;
    bool may_be_tracked; /* it belongs to a project, so git may track it as public */
    char *text;          /* what is shown in its place, or NULL for nothing */
};

struct secrets {
    const struct view *view;
    struct secret *items;
    size_t count;
};

static void secrets_free(struct secrets *secrets)
{
    for (size_t i = 0; i < secrets->count; i++) {
        free(secrets->items[i].path);
        free(secrets->items[i].text);
    }
    free(secrets->items);
}

/* Whether a searched folder holds that path, or lies in it. */
static bool meets_search(const struct view *view, const char *path)
{
    for (size_t i = 0; i < view->protection->search_count; i++)
        if (search_reaches(&view->protection->searches[i], path) ||
            path_under(view->protection->searches[i].source, path))
            return true;
    return false;
}

/* The file's text without NULs, which would end it. This also makes ASCII in UTF-16 readable. */
static char *read_candidate(const char *path)
{
    size_t size, kept = 0;
    char *text = host_read_file(path, LARGEST_SECRET, &size);

    for (size_t i = 0; text && i <= size; i++)
        if (text[i] || i == size)
            text[kept++] = text[i];
    return text;
}

static bool file_holds(const char *path, bool (*test)(const char *text))
{
    AUTO_FREE char *text = read_candidate(path);

    return text && test(text);
}

static bool is_secret_file(enum sensitive_kind kind, const char *spelled, const char *real)
{
    struct stat status;

    switch (kind) {
    case SECRET_FOLDER:
        return false;
    case SECRET_IF_TOKEN:
        return file_holds(real, text_has_token);
    default:
        if (kind == SECRET_ENV &&
            (is_example_name(path_name(spelled)) || is_example_name(path_name(real))))
            return false;
        return host_lstat(real, &status) == 0 && status.st_size > 0;
    }
}

static void add_secret(struct secrets *secrets, struct secret secret)
{
    secrets->items = array_grow(secrets->items, secrets->count, sizeof(secret));
    secrets->items[secrets->count++] = secret;
}

static void consider_git_config(struct secrets *secrets, const char *file)
{
    AUTO(strings_free) struct strings files = git_config_files(file);

    for (size_t i = 0; i < files.count; i++) {
        AUTO_FREE char *real = host_realpath(files.items[i]);
        size_t size;

        if (!real || !meets_search(secrets->view, real))
            continue;
        AUTO_FREE char *text = host_read_file(real, GIT_CONFIG_MOST_BYTES, &size);
        bool is_too_large = !text && errno == EFBIG;
        char *shown = text ? git_config_without_credentials(text, size) : NULL;

        if (shown || is_too_large)
            add_secret(secrets,
                       (struct secret){take_pointer(&real), SECRET_GIT_CONFIG, .text = shown});
    }
}

/* The part of a key or settings file that is shown, or NULL if the file holds no secret. */
static char *public_part(enum sensitive_kind kind, const char *path)
{
    AUTO_FREE char *text = read_candidate(path);

    if (kind == SECRET_IF_KEY)
        return text && text_has_private_key(text) ? text_of_certificates(text) : NULL;
    AUTO_FREE char *part = text_without_tokens(text ?: "");

    return text && streq(part, text) ? NULL : take_pointer(&part);
}

static void consider_file(struct secrets *secrets, struct secret secret, const char *spelled)
{
    const bool is_partly_public = secret.kind == SECRET_IF_KEY || secret.kind == SECRET_LINES;

    secret.text = is_partly_public ? public_part(secret.kind, secret.path) : NULL;
    if (!(is_partly_public ? secret.text != NULL
                           : is_secret_file(secret.kind, spelled, secret.path)))
        return;
    secret.path = xstrdup(secret.path);
    add_secret(secrets, secret);
}

/* If a link has a secret's name, its target counts as a secret. */
static void consider(struct secrets *secrets, const char *path, enum sensitive_kind kind,
                     bool is_personal)
{
    struct stat status;

    if (host_stat(path, &status) < 0)
        return;
    if (kind == SECRET_GIT_CONFIG) {
        consider_git_config(secrets, path);
        return;
    }
    AUTO_FREE char *real = host_realpath(path);

    if (!real || !meets_search(secrets->view, real))
        return;
    if (S_ISDIR(status.st_mode) && (kind == SECRET_FOLDER || (kind == SECRET && is_personal)))
        add_secret(secrets,
                   (struct secret){xasprintf("%s/", real), kind, .may_be_tracked = !is_personal});
    /* Password managers serve .env through a FIFO. */
    else if (S_ISFIFO(status.st_mode) && kind == SECRET_ENV)
        add_secret(secrets, (struct secret){take_pointer(&real), .kind = kind});
    else if (S_ISREG(status.st_mode))
        consider_file(secrets, (struct secret){real, kind, .may_be_tracked = !is_personal}, path);
}

static void consider_found(struct secrets *secrets, const struct search *search, const char *found)
{
    AUTO_FREE char *folder = path_parent(found);
    const unsigned scope = search_scope(search, folder);
    const bool is_git =
        strcasecmp(path_name(found), "HEAD") == 0 && is_git_folder(AT_FDCWD, folder);

    for (const struct sensitive *row = sensitive_table(); row->pattern; row++) {
        const char *rest =
            is_secret(row) && (row->scope & scope) ? sensitive_match(row, path_name(found)) : NULL;
        bool is_config =
            is_git && row->scope == IN_GIT_FOLDER && after_prefix(row->pattern, "config");
        AUTO_FREE char *path = rest        ? xasprintf("%s%s", found, rest)
                               : is_config ? path_join(folder, row->pattern)
                                           : NULL;

        if (path)
            consider(secrets, path, is_config ? SECRET_GIT_CONFIG : row->kind, false);
    }
}

static bool is_in_hidden_folder(const char *path, const char *home)
{
    const char *rest = path_under(path, home);

    return rest && (*rest == '.' || after_prefix(rest, "snap"));
}

static void consider_home(struct secrets *secrets, const struct search *search, const char *home)
{
    /* The usual case: the folder neither holds the home folder nor lies in its dotfiles. */
    if (!path_under(home, search->source) && !is_in_hidden_folder(search->source, home))
        return;
    for (const struct sensitive *row = sensitive_table(); row->pattern; row++) {
        AUTO_FREE char *path =
            is_secret(row) && !strchr(row->pattern, '*') ? path_join(home, row->pattern) : NULL;

        if (path)
            consider(secrets, path, row->kind, true);
    }
}

static void consider_variables(struct secrets *secrets, const struct view_request *request)
{
    AUTO(strings_free) struct strings names = strings_split(secret_variables, ' ');

    for (size_t i = 0; i < names.count; i++) {
        AUTO(strings_free) struct strings paths = strings_split(getenv(names.items[i]) ?: "", ':');

        for (size_t j = 0; j < paths.count; j++)
            if (*paths.items[j] == '/' && !holds_home(request->spec.account_home, paths.items[j]))
                consider(secrets, paths.items[j], SECRET, true);
    }
}

/* A search does not see the name of its own folder, or the names above, so check them here. */
static void consider_way_to(struct secrets *secrets, const char *folder)
{
    AUTO_FREE char *parent = path_parent(folder);

    for (const struct sensitive *row = sensitive_table(); row->pattern; row++)
        if (row->kind == SECRET_FOLDER && sensitive_match(row, path_name(folder)))
            consider(secrets, folder, row->kind, false);
    if (strstr(parent, "/."))
        consider_way_to(secrets, parent);
}

static int compare_secrets(const void *one, const void *other)
{
    return strcmp(((const struct secret *)one)->path, ((const struct secret *)other)->path);
}

/* A tracked file can be read from git anyway, and the project needs it. But git does not have a
 * token that was added since, as CI jobs do to .npmrc. */
static bool is_public(const struct secret *secret, enum tracking tracking)
{
    if (tracking == UNTRACKED || tracking == STAGED_EMPTY)
        return false;
    return tracking == TRACKED || secret->kind == SECRET_ENV ||
           !file_holds(secret->path, text_has_token);
}

/* Whether others have `right` on `path`, and can search each folder from `top` down to it. */
static bool is_open_to_all(const char *path, const char *top, mode_t right)
{
    AUTO_FREE char *parent = path_parent(path);
    struct stat status;

    return host_lstat(path, &status) == 0 && (status.st_mode & right) &&
           (streq(path, top) || is_open_to_all(parent, top, S_IXOTH));
}

/* We have read the file with root's rights, which the sandbox may lack. */
static bool may_read(const struct node *outer, const char *host)
{
    struct stat status;

    return geteuid() != 0 || is_open_to_all(host, outer->source, S_IROTH) ||
           (outer->owned && host_lstat(host, &status) == 0 && status.st_uid == outer->uid);
}

static void cover(struct view *view, const struct search *search, const char *inside,
                  const struct secret *secret)
{
    const bool is_folder = secret->path[strlen(secret->path) - 1] == '/';
    const struct node *outer = view_cover(view, inside);
    struct node node = {.kind = is_folder ? NODE_FOLDER : NODE_FILE, .origin = FROM_HIDING};

    node.path = (char *)inside;
    node.type = is_folder ? S_IFDIR : S_IFREG;
    node.is_secret = true;
    node.is_among_dependencies = is_among_dependencies(secret->path, search->source);
    if (outer->kind != NODE_BIND)
        return;
    node.source = secret->text && may_read(outer, secret->path) ? secret->text : (char *)"";
    view_put(view, node);
}

/* Sets `is_named` for the searches whose grants name the secret or a part of it. All in such a
 * grant is shown. */
static void hide_secret(struct view *view, const struct secret *secret, bool *is_named)
{
    AUTO_FREE char *host = path_join("/", secret->path);

    for (size_t i = 0; i < view->protection->search_count; i++) {
        const struct search *search = &view->protection->searches[i];
        const char *rest = path_under(search->source, host) ? "" : search_reaches(search, host);
        AUTO_FREE char *inside = rest ? path_join(search->path, rest) : NULL;

        is_named[i] |= search->granted && path_under(search->granted, host);
        if (inside && !is_named[i])
            cover(view, search, inside, secret);
    }
}

/* Through links, one file can be of several kinds. If their public parts differ, show nothing. */
static void resolve_duplicates(struct secrets *secrets)
{
    for (size_t first = 0, end; first < secrets->count; first = end) {
        const struct secret *leader = &secrets->items[first];
        bool agree = true;

        for (end = first; end < secrets->count && streq(secrets->items[end].path, leader->path);
             end++)
            agree &= streq(secrets->items[end].text ?: "", leader->text ?: "");
        for (size_t i = first; !agree && i < end; i++)
            free(take_pointer(&secrets->items[i].text));
    }
}

static void collect(struct secrets *secrets, const struct view_request *request)
{
    const struct view *view = secrets->view;

    for (const struct search *search = view->protection->searches;
         search < view->protection->searches + view->protection->search_count; search++) {
        consider_way_to(secrets, search->source);
        for (size_t i = 0; i < search->homes.count; i++)
            consider_home(secrets, search, search->homes.items[i]);
        for (size_t i = 0; i < search->found.count; i++)
            consider_found(secrets, search, search->found.items[i]);
    }
    if (view->protection->search_count)
        consider_variables(secrets, request);
}

void hide_secrets(struct view *view, const struct view_request *request)
{
    AUTO(secrets_free) struct secrets secrets = {.view = view};
    AUTO(strings_free) struct strings paths = {0};
    AUTO_FREE bool *is_named = xcalloc(view->protection->search_count, sizeof(*is_named));

    collect(&secrets, request);
    if (!secrets.count)
        return;
    /* A folder then comes before what it holds. */
    qsort(secrets.items, secrets.count, sizeof(*secrets.items), compare_secrets);
    resolve_duplicates(&secrets);
    for (size_t i = 0; i < secrets.count; i++)
        if (secrets.items[i].may_be_tracked)
            strings_add(&paths, secrets.items[i].path);
    AUTO_FREE enum tracking *trackings = git_tracking(&paths, COMPARE_STAT);

    for (size_t i = 0, asked = 0; i < secrets.count; i++)
        if (!secrets.items[i].may_be_tracked || !is_public(&secrets.items[i], trackings[asked++]))
            hide_secret(view, &secrets.items[i], is_named);
}

char *secret_host_path(const struct view *view, const struct node *node)
{
    const struct search *deepest = NULL;

    for (size_t i = 0; i < view->protection->search_count; i++)
        if (path_under(node->path, view->protection->searches[i].path) &&
            (!deepest || path_under(view->protection->searches[i].path, deepest->path)))
            deepest = &view->protection->searches[i];
    return deepest ? path_join(deepest->source, path_under(node->path, deepest->path))
                   : xstrdup(node->path);
}

char *secret_grant(const struct view *view, const struct node *node, const char *option)
{
    AUTO_FREE char *host = secret_host_path(view, node);

    return grant_option(option, host, node->path);
}
