/* The caches of package clients and compilers.
 *
 * The host's download caches are shown under an overlay, so they seem writable and never change.
 * Its build caches are not shown, since they hold the code of other projects. In a project that is
 * writable, what a run adds to either kind is kept for the next; see store/caches.h. */
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/file.h"
#include "base/mounts.h"
#include "base/path.h"
#include "base/tree.h"
#include "toolchain/steps.h"

/* A client has a folder, and the cache is `part` of it; the rest may hold credentials or logs. */
static const struct cache {
    const char *name;   /* in the store: short, and without a dot */
    const char *folder; /* the usual one */
    const char *part;

    /* What moves the folder: variables, and CLIENT.KEY of its settings. A word may end in /MORE. */
    const char *movers;

    /* Matches something in the cache. It must if the cache is not at the usual place: a variable or
     * a link there could lead to any folder. */
    const char *marker;

    /* The client records the cache's path in the project, so it must be the same inside. */
    bool stays_in_place;
    bool is_only_hosts; /* without one on the host, it is just a part of the folder around it */
    bool is_only_kept;  /* the host's is never shown */
} caches[] = {
    {"pip", "~/.cache/pip", "", "PIP_CACHE_DIR pip.cache-dir", "http*", .is_only_hosts = true},
    {"uv", "~/.cache/uv", "", "UV_CACHE_DIR uv.cache-dir", "*-v[0-9]*", .is_only_hosts = true},
    {"python", "~/.local/share/uv/python", "", "UV_PYTHON_INSTALL_DIR", "cpython-*",
     .stays_in_place = true},
    {"npm", "~/.npm", "_cacache", "npm_config_cache NPM_CONFIG_CACHE npm.cache", "index-v*",
     .is_only_hosts = true},
    {"pnpm", "~/.local/share/pnpm/store", "", "npm_config_store_dir npm.store-dir PNPM_HOME/store",
     "v[0-9]*", .stays_in_place = true},
    {"pnpm-meta", "~/.cache/pnpm", "", "", "*metadata*", .is_only_hosts = true},
    {"corepack", "~/.cache/node/corepack", "", "COREPACK_HOME", "v1", .is_only_hosts = true},
    {"cargo", "~/.cargo", "registry", "CARGO_HOME", "index", .stays_in_place = true},
    {"cargo-git", "~/.cargo", "git", "CARGO_HOME", "db", .stays_in_place = true},
    {"go", "~/go/pkg/mod", "", "GOMODCACHE go.GOMODCACHE GOPATH/pkg/mod go.GOPATH/pkg/mod",
     "cache/download", .stays_in_place = true},
    {"maven", "~/.m2/repository", "", "maven.localRepository", .marker = "org/apache/maven"},
    {"mvnw", "~/.m2/wrapper", "", "", .marker = "dists"},
    {"gradle", "~/.gradle", "caches/modules-2", "GRADLE_USER_HOME", "files-*",
     .is_only_hosts = true},
    {"gradlew", "~/.gradle", "wrapper/dists", "GRADLE_USER_HOME", .marker = "gradle-*"},

    /* Last, so that no link which an earlier run has left in these can lead the others astray. */
    {"xdg", "~/.cache", "", .is_only_kept = true},
    {"npm-all", "~/.npm", "", .is_only_kept = true},
    {"gradle-all", "~/.gradle", "caches", .is_only_kept = true},
};

/* The grant that lets the command write where it starts, or to the current folder; or NULL. */
static const struct node *find_project(const struct view *view, const struct view_spec *spec)
{
    AUTO_FREE char *cwd = host_cwd();
    AUTO_FREE char *start = path_expand_tilde(spec->chdir ?: cwd ?: "/", view->home);
    const struct node *project = view_cover(view, start);

    if (project->origin == FROM_GRANT && project->kind == NODE_BIND)
        return is_writable_folder(project) ? project : NULL;
    for (project = view->nodes + view->count; cwd && project-- > view->nodes;)
        if (project->origin == FROM_GRANT && is_writable_folder(project) &&
            path_under(cwd, project->source))
            return project;
    return NULL;
}

int open_project_caches(const struct view *view, const struct toolchain_request *request,
                        struct error *error)
{
    const struct node *project = request->caches ? find_project(view, request->spec) : NULL;

    if (!project || holds_home(request->spec->account_home, project->source) ||
        kept_caches_open(request->caches, project->source, request->has_subordinate_ids, error) ==
            0)
        return 0;
    /* Without a store the run only takes longer. */
    return is_inconclusive(error->number) ? error_context(error, "cannot keep the caches") : 0;
}

/* Where the caller has moved the client's folder, or NULL. Sets `*variable` to the variable that
 * says so, if it is one that the sandbox needs no more than. */
static char *find_moved(const struct view *view, const struct toolchain_request *request,
                        const struct cache *cache, char **variable)
{
    AUTO_FREE char *copy = xstrdup(cache->movers ?: "");

    for (char *rest = copy, *more; (more = strsep(&rest, " "));) {
        const char *name = strsep(&more, "/");
        const char *value = strchr(name, '.') ? strings_lookup(&request->locations, name)
                                              : getenv(name) ?: strings_lookup(&view->variables, name);
        const char *in_home = value ? after_prefix(value, "${user.home}") : NULL;
        AUTO_FREE char *first =
            !value ? NULL
                   : xasprintf("%s%.*s", in_home ? "~" : "",
                               (int)strcspn(in_home ?: value, strstr(name, "GOPATH") ? ":" : ""),
                               in_home ?: value);
        AUTO_FREE char *path = first && *first ? path_expand_tilde(first, getenv("HOME")) : NULL;
        AUTO_FREE char *cwd = path ? host_cwd() : NULL;

        if (!cwd)
            continue;
        AUTO_FREE char *folder = path_join(cwd, path);

        *variable = strchr(name, '.') || more ? NULL : xstrdup(name);
        return path_join(folder, more ?: "");
    }
    return NULL;
}

/* Whether the folder holds one of sbx's own, which no sandbox may see. */
static bool holds_own_folder(const struct view_spec *spec, const char *folder)
{
    const char *const own[] = {spec->state_folder, spec->store_folder};

    for (size_t i = 0; i < COUNT(own); i++) {
        AUTO_FREE char *real = own[i] ? host_realpath(own[i]) : NULL;

        if (real && (path_under(real, folder) || path_under(folder, real)))
            return true;
    }
    return holds_home(spec->account_home, folder);
}

static bool find_hosts(const struct toolchain_request *request, const struct cache *cache,
                       const char *path, struct place *host)
{
    AUTO_FREE char *home = NULL, *usual = NULL;
    AUTO_FREE char *token =
        xasprintf("%.*s." HAS_TOKEN, (int)strcspn(cache->name, "-"), cache->name);
    struct stat status;

    if (cache->is_only_kept || strings_lookup(&request->locations, token) ||
        host_stat(path, &status) < 0 || !S_ISDIR(status.st_mode) || host_resolve(path, host) < 0)
        return false;
    if ((home = host_realpath(getenv("HOME") ?: "/")))
        usual =
            xasprintf("%s%s%s%s", home, cache->folder + 1, *cache->part ? "/" : "", cache->part);
    return ((usual && streq(usual, host->path)) ||
            (cache->marker && has_marker(host->path, cache->marker))) &&
           !holds_own_folder(request->spec, host->path);
}

/* Whether the policy leaves it to us what is at that place. */
static bool is_free(const struct view *view, const struct place *inside, const struct place *host)
{
    const struct node *cover = view_cover(view, inside->path);

    if (cover->origin == FROM_SANDBOX)
        return (cover->kind == NODE_PRIVATE || cover->kind == NODE_FOLDER) &&
               !streq(cover->path, inside->path);
    return (cover->origin == FROM_SYSTEM || cover->origin == FROM_TOOLCHAIN) && host &&
           inside->host && streq(inside->host, host->path);
}

/* An overlay shows no mount beneath its lower layer, and cannot be given a new mount point. */
static bool suits_overlay(const struct view *view, const char *inside, const char *host)
{
    for (const struct node *node = view->nodes; node < view->nodes + view->count; node++)
        if (node->origin == FROM_GRANT && path_under(node->path, inside))
            return false;
    return !mount_beneath(host);
}

/* `name` is NULL for a folder whose changes are never kept. */
static void lay_over(struct view *view, const struct toolchain_request *request, const char *name,
                     const char *inside, const struct place *host)
{
    struct node node = {.kind = NODE_BIND, .origin = FROM_CACHE, .type = S_IFDIR};

    node.path = (char *)inside;
    node.source = host->path;
    node.copied = suits_overlay(view, inside, host->path);
    take_owner(&node);
    if (name && node.copied && request->caches && request->caches->stored.path &&
        !(node.layer = kept_caches_layer(request->caches, name)))
        host_call_failed(request->caches->stored.path);
    view_put(view, node);
}

static bool bind_kept(struct view *view, const struct toolchain_request *request, const char *name,
                      const char *inside, mode_t type)
{
    struct node node = {.kind = NODE_BIND, .origin = FROM_CACHE, .type = type};

    if (!request->caches || !request->caches->stored.path)
        return false;
    AUTO_FREE char *source = kept_caches_own(request->caches, name, type);

    if (!source) {
        host_call_failed(request->caches->stored.path);
        return false;
    }
    node.path = (char *)inside;
    node.source = source;
    node.writable = node.owned = true;
    view_put(view, node);
    return true;
}

/* Runs that share a folder must share its locks, and Cargo's lie beside it. */
static void share_cargo_locks(struct view *view, const struct toolchain_request *request,
                              const char *home)
{
    static const char *const names[] = {".package-cache", ".package-cache-mutate"};

    for (size_t i = 0; i < COUNT(names); i++) {
        AUTO_FREE char *path = path_join(home, names[i]);
        AUTO(place_free) struct place inside = {0};

        if (view_resolve(view, path, &inside) == 0 && is_free(view, &inside, NULL))
            bind_kept(view, request, names[i], inside.path, S_IFREG);
    }
}

/* Tells the client of a cache that stays in place. pnpm must always be told: it would pick a store
 * that it can link from, which is one in the project. */
static void announce(struct view *view, const struct cache *cache, const char *folder,
                     bool is_moved)
{
    AUTO_FREE char *variable = xstrndup(cache->movers, strcspn(cache->movers, " "));
    AUTO_FREE char *setting = xasprintf("store-dir=%s\n", folder);

    if (streq(cache->name, "pnpm"))
        put_settings(view, "~/.config/pnpm/rc", setting);
    else if (is_moved)
        set_variable(view, variable, folder);
}

static void show_cache(struct view *view, const struct toolchain_request *request,
                       const struct cache *cache)
{
    AUTO_FREE char *variable = NULL, *usual = path_expand_tilde(cache->folder, view->home);
    AUTO_FREE char *folder =
        find_moved(view, request, cache, &variable) ?: user_path(cache->folder);
    AUTO_FREE char *path = path_join(folder ?: usual, cache->part);
    AUTO(place_free) struct place host = {0};
    AUTO(place_free) struct place inside = {0};

    /* As in CI jobs that keep their caches in the project. */
    if (variable && is_writable_folder(view_cover(view, path)) &&
        view_cover(view, path)->origin == FROM_GRANT) {
        set_variable(view, variable, folder);
        return;
    }
    const bool is_hosts = folder && find_hosts(request, cache, path, &host);
    const char *top = cache->stays_in_place && folder ? folder : usual;
    AUTO_FREE char *spelled = path_join(top, cache->part);

    if (!is_hosts && (cache->is_only_hosts || !request->caches || !request->caches->stored.path))
        return;
    if (view_resolve(view, spelled, &inside) < 0 ||
        !is_free(view, &inside, is_hosts ? &host : NULL))
        return;
    if (is_hosts)
        lay_over(view, request, cache->name, inside.path, &host);
    else if (!bind_kept(view, request, cache->name, inside.path, S_IFDIR))
        return;
    if (is_hosts)
        cover_logins(view, request, cache->name, inside.path, host.path);
    else if (after_prefix(cache->name, "cargo"))
        share_cargo_locks(view, request, top);
    if (cache->stays_in_place)
        announce(view, cache, top, !streq(top, usual));
}

/* What `pip install --user` has installed. Programs can add to it for the time of a run. */
static void show_user_packages(struct view *view, const struct toolchain_request *request)
{
    AUTO_FREE char *home = host_realpath(getenv("HOME") ?: "/");
    AUTO(strings_free)
    struct strings found =
        home ? find_within(home, ".local/lib/python3*/site-packages") : (struct strings){0};
    AUTO(place_free) struct place host = {0};
    AUTO(place_free) struct place inside = {0};

    for (size_t i = 0; i < found.count; i++)
        if (host_resolve(found.items[i], &host) == 0 && S_ISDIR(host.type) && !host.links.count &&
            view_resolve(view, host.path, &inside) == 0 && is_free(view, &inside, &host))
            lay_over(view, request, NULL, inside.path, &host);
}

void show_caches(struct view *view, const struct toolchain_request *request)
{
    for (size_t i = 0; i < COUNT(caches); i++)
        show_cache(view, request, &caches[i]);
    show_user_packages(view, request);
}

/* An earlier run may have left anything there, and another may be running, so follow no link. */
static int make_point(int folder, char *path, const struct node *node)
{
    const char *name = strsep(&path, "/");
    const mode_t type = path || S_ISDIR(node->type) ? S_IFDIR : S_IFREG;
    const bool is_link = !path && node->kind == NODE_LINK;
    struct stat status;
    const bool exists = fstatat(folder, name, &status, AT_SYMLINK_NOFOLLOW) == 0;

    if (!exists || is_link || (status.st_mode & S_IFMT) != type) {
        if (exists && tree_remove(folder, name) < 0)
            return -1;
        int made = is_link           ? symlinkat(node->source, folder, name)
                   : type == S_IFDIR ? mkdirat(folder, name, 0755)
                                     : mknodat(folder, name, S_IFREG | 0644, 0);

        if (made < 0 && errno != EEXIST)
            return -1;
    }
    if (!path)
        return 0;
    (void)!fchmodat(folder, name, 0755, AT_SYMLINK_NOFOLLOW);
    AUTO_CLOSE int inner = openat(folder, name, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);

    return inner < 0 ? -1 : make_point(inner, path, node);
}

int make_points_in_caches(const struct view *view, struct error *error)
{
    for (const struct node *node = view->nodes + 1; node < view->nodes + view->count; node++) {
        const struct node *parent = view_parent(view, node);

        if (parent->origin != FROM_CACHE || !parent->writable)
            continue;
        AUTO_CLOSE int folder = open(parent->source, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
        AUTO_FREE char *rest = xstrdup(path_under(node->path, parent->path));

        if (folder < 0 || make_point(folder, rest, node) < 0)
            return fail_errno(error, "cannot make room for '%s' in the project's caches",
                              node->path);
    }
    return 0;
}
