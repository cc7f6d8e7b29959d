/* Turning denial events into denials. Events come from the sandbox and are untrusted, so each is
 * checked against the policy and the view. */
#include <errno.h>
#include <fnmatch.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/path.h"
#include "base/units.h"
#include "core/seccomp/filter.h"
#include "net/ports.h"
#include "policy/types.h"
#include "protect/plan.h"
#include "supervise/advice.h"

/* Paths that libraries, shells and interpreters try by themselves, and can do without. */
static const char *const noise[] = {
    "/proc/*",       "/sys/*",           "/dev/log",       "/run/systemd/*",  "*/run/nscd/*",
    "/etc/bash*",    "/etc/default/*",   "/etc/gai.conf",  "/etc/gcrypt/*",   "/etc/gitattributes",
    "/etc/gnutls/*", "/etc/host.conf",   "/etc/ld.so.*",   "/etc/login.defs", "/etc/machine-id",
    "/etc/profile*", "/etc/resolv.conf", "/etc/selinux/*", "/etc/shells",     "/etc/zsh/*",
    "*/.bash_*",     "*/.bashrc",        "*/.inputrc",     "*/.profile",      "*/.python_history",
    "*/.terminfo*",  "*/.zshenv",        "*/.zshrc",       "*/__pycache__",   "*/__pycache__/*",
};

/* Git's settings arrive by another way, without their credentials and programs. */
static const char *const git_settings[] = {"*/.gitconfig", "*/.config/git/*", "/etc/gitconfig"};

/* A sandbox has its own of these: build caches, which hold other projects' code, and sbx's state.
 */
static const char *const own_caches[] = {
    "*/.cache/go-build", "*/.cache/ccache",  "*/.cache/sccache", "*/.ccache",
    "*/.npm/_[!n]*",     "*/.gradle/caches", "*/.cache/sbx",     "*/.local/state/sbx",
    "/run/sbx",          "/run/user/*/sbx",  "/tmp/sbx-+([0-9])"};

/* A tool's own settings, which it looks for whether or not they matter. */
static const char *const settings[] = {
    "*/.cache/*", "*/.config/*", "*/.curlrc", "*npmrc",      "*/.condarc",  "*/.pip/*",
    "*/.wgetrc",  "*/pip.conf",  "*/.netrc",  "/etc/wgetrc", "/etc/shadow",
};

/* The callers of these fall back to an older call at once. */
static const char *const replaced_calls[] = {"clone3", "openat2"};

/* The calls that --nested allows. */
static const char *const nesting_calls[] = {
    "chroot",        "clone",      "fsconfig",  "fsmount",    "fsopen", "fspick",  "mount",
    "mount_setattr", "move_mount", "open_tree", "pivot_root", "setns",  "umount2", "unshare"};

static const char why_hidden[] = "that is hidden, by --hide or as a file of credentials";

static bool matches(const char *text, const char *const *patterns, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (fnmatch(patterns[i], text, 0) == 0)
            return true;
    return false;
}

static bool is_own_cache(const char *path)
{
    for (size_t i = 0; i < COUNT(own_caches); i++)
        if (fnmatch(own_caches[i], path, FNM_EXTMATCH | FNM_LEADING_DIR) == 0)
            return true;
    return false;
}

/* In a folder of secrets, only the file that was asked for is advised. */
static void advise_secret(struct denial *denial, enum grant_kind kind, const char *inside,
                          const struct view *view)
{
    const struct node *cover = view_cover(view, inside);
    AUTO_FREE char *covered = secret_host_path(view, cover);
    AUTO_FREE char *host = path_join(covered, path_under(inside, cover->path));

    denial->is_secret = true;
    if (access(host, F_OK) == 0)
        advise_grant(denial, kind, host, inside);
    else
        advise_grant(denial, kind, covered, cover->path);
}

/* Whether `path` is the .git, or a project's own file, of the checkout around the current folder.
 */
static bool needs_repository(const char *path, const struct policy *policy, const struct view *view)
{
    AUTO_FREE char *top = strstr(path, "/.git") || is_project_file(path_name(path))
                              ? unshown_repository(policy, view)
                              : NULL;
    AUTO_FREE char *git = top ? path_join(top, ".git") : NULL;

    return top &&
           (path_under(path, git) || (path_under(path, top) && is_project_file(path_name(path))));
}

static void classify_read(struct denials *denials, const char *path, bool is_probe,
                          const struct policy *policy, const struct view *view)
{
    AUTO(place_free) struct place inside = {0};
    struct denial denial = {.kind = DENIAL_READ};
    const bool is_resolved = view_resolve(view, path, &inside) == 0;
    const struct node *cover = is_resolved ? view_cover(view, inside.path) : view->nodes;
    struct stat status;

    if (cover->is_secret) {
        denial.target = xstrdup(path);
        advise_secret(&denial, GRANT_RO, inside.path, view);
        /* Minor for settings such as git's, which are always read and lack only their credentials,
         * and for what a folder of secrets may not even have. */
        denial.minor = is_probe || *cover->source || (!denial.grant && inside.type == 0);
        denials_add(denials, denial);
        return;
    }
    /* The program may have made a link itself, so name what it leads to. */
    if (is_resolved && inside.links.count)
        path = inside.path;
    /* What a download cache lacks was left out, or removed by the program, and is fetched again.
     * A kept folder is `writable`, and hides the host's, where a program may have installed files.
     */
    if ((cover->origin == FROM_CACHE && !cover->writable) || is_own_cache(path))
        return;
    /* Granting the host's system files would not make up for those that an image lacks. */
    if ((node_is_own_root(view->nodes) && is_system_path(path)) || stat(path, &status) < 0 ||
        (!is_probe && access(path, R_OK) < 0) || matches(path, git_settings, COUNT(git_settings)))
        return;
    AUTO_FREE char *real = strstr(path, "/..") ? realpath(path, NULL) : NULL;
    bool is_device = S_ISCHR(status.st_mode) || S_ISBLK(status.st_mode) || S_ISFIFO(status.st_mode);

    denial.target = path_join("/", real ?: path);
    denial.minor = is_probe || matches(path, settings, COUNT(settings));
    if (cover->origin == FROM_HIDING)
        denial.why = why_hidden;
    else if (needs_repository(denial.target, policy, view))
        denial.grant = xstrdup("--repo");
    else
        advise_grant(&denial, is_device ? GRANT_RW : GRANT_RO, denial.target, denial.target);
    /* A device or a socket is no reason to show its neighbours. */
    if (!S_ISREG(status.st_mode) && !S_ISDIR(status.st_mode))
        free(take_pointer(&denial.path));
    denials_add(denials, denial);
}

/* `nearest` is the nearest host path that exists. */
static void advise_write(struct denial *denial, const struct node *cover, const char *nearest)
{
    const bool is_granted = cover->kind == NODE_BIND &&
                            (cover->origin == FROM_GRANT || cover->origin == FROM_PROTECTION);
    const char *rest = is_granted ? path_under(nearest, cover->source) : NULL;
    AUTO_FREE char *inside = rest ? path_join(cover->path, rest) : NULL;

    if (cover->origin == FROM_CWD)
        denial->grant = xstrdup(GRANT_COW_CWD);
    else if (is_granted && !is_too_wide(cover->source))
        advise_grant(denial, GRANT_RW, cover->source, cover->path);
    else
        advise_grant(denial, GRANT_RW, nearest, inside ?: nearest);
    /* A grant of a folder above would leave this one in force. */
    if (is_granted)
        free(take_pointer(&denial->path));
}

/* A folder that sbx has made to hold a singly granted file is read-only, so saving that file by
 * rename already fails at the new file beside it. Returns the granted file, or NULL. */
static const struct node *single_file_beside(const struct view *view, const char *path)
{
    AUTO_FREE char *folder = path_parent(path);

    for (const struct node *node = view->nodes; node < view->nodes + view->count; node++) {
        const char *rest = is_single_file(node) ? path_under(node->path, folder) : NULL;

        if (rest && !strchr(rest, '/'))
            return node;
    }
    return NULL;
}

static void classify_write(struct denials *denials, const char *path, const struct policy *policy,
                           const struct view *view)
{
    AUTO(place_free) struct place inside = {0};

    if (view_resolve(view, path, &inside) < 0)
        return;
    const struct node *cover = view_cover(view, inside.path);
    const char *host = inside.host ?: inside.path;
    AUTO_FREE char *parent = path_parent(host);
    AUTO_FREE char *git = git_folder_around(view, inside.path);
    const bool exists = access(host, F_OK) == 0;
    struct denial denial = {.kind = DENIAL_WRITE};
    const struct node *file = cover->kind == NODE_FOLDER && cover->origin != FROM_HIDING && !exists
                                  ? single_file_beside(view, inside.path)
                                  : NULL;

    if (file) {
        denials_add(denials, denial_of_rename(view, file));
        return;
    }
    /* Outside the sandbox it would have failed too. */
    if (node_is_own_root(cover) || (!cover->is_secret && access(exists ? host : parent, W_OK) < 0))
        return;
    denial.target = xstrdup(inside.path);
    /* `git status` refreshes the index if it can, and does well if it cannot. */
    denial.is_doubtful = git && streq(path_name(path), "index.lock");
    denial.minor = denial.is_doubtful || cover->origin == FROM_TOOLCHAIN ||
                   matches(path, settings, COUNT(settings));
    if (cover->is_secret)
        advise_secret(&denial, GRANT_RW, inside.path, view);
    else if (cover->origin == FROM_HIDING)
        denial.why = why_hidden;
    else if (cover->origin == FROM_CACHE)
        denial.why = "the host's cache never changes, and has a mount or a grant in it that keeps "
                     "it from seeming writable";
    else if (git && inside.host)
        advise_git_write(&denial, inside.path, git, policy, view);
    else
        advise_write(&denial, cover, exists ? host : parent);
    denials_add(denials, denial);
}

static void classify_rename(struct denials *denials, const char *path, const struct view *view)
{
    AUTO(place_free) struct place inside = {0};
    const struct node *node =
        view_resolve(view, path, &inside) == 0 ? view_find(view, inside.path) : NULL;

    if (node && is_single_file(node))
        denials_add(denials, denial_of_rename(view, node));
}

static void classify_call(struct denials *denials, const char *text, const struct policy *policy)
{
    char *end;
    int number = (int)strtol(text, &end, 10);
    const char *known = system_call_name(number);
    AUTO_FREE char *name = known ? xstrdup(known) : xasprintf("%d", number);
    const bool needs_nesting =
        !policy->nested && !policy->seccomp && matches(name, nesting_calls, COUNT(nesting_calls));

    if (!matches(name, replaced_calls, COUNT(replaced_calls)))
        denials_add(denials,
                    (struct denial){DENIAL_CALL, take_pointer(&name),
                                    .grant = xstrdup(needs_nesting ? "--nested" : "--tier vm"),
                                    .minor = strtol(end, NULL, 10) != EPERM});
}

/* Reading the kernel's table is slow, and programs connect again and again. */
static bool port_is_served(uint16_t port)
{
    static enum __attribute__((packed)) { UNKNOWN, SERVED, FREE } known[UINT16_MAX + 1];

    if (known[port] == UNKNOWN)
        known[port] = port_has_listener(port) ? SERVED : FREE;
    return known[port] == SERVED;
}

static void classify_host(struct denials *denials, const struct denial_event *event,
                          const struct policy *policy)
{
    AUTO_FREE char *first = xstrndup(event->text, strcspn(event->text, " "));
    const char *last = event->kind == DENIED_PRIVATE ? strrchr(event->text, ' ') : NULL;
    struct endpoint target, needed;
    struct error ignored;

    if (event->kind == DENIED_SERVER_NAME) {
        denials_add(denials, (struct denial){DENIAL_HOST, xstrdup(event->text),
                                             .why = "TLS must name the host that it connects to"});
        return;
    }
    if (endpoint_parse(first, &target, &ignored) < 0 ||
        endpoint_parse(last ? last + 1 : first, &needed, &ignored) < 0)
        return;
    /* On the loopback the program may have reached a server of its own. */
    bool is_local = event->kind == DENIED_LOOPBACK;

    if (is_local && (!port_is_served(target.port) || rules_allow(&policy->allowed_hosts, &target) ||
                     (target.port == PROXY_PORT && policy_has_proxy(policy))))
        return;
    denials_add(denials, (struct denial){DENIAL_HOST, endpoint_format(&target),
                                         endpoint_grant(&needed), .minor = is_local});
}

void denials_classify(struct denials *denials, const struct denial_event *event,
                      const struct policy *policy, const struct view *view)
{
    bool is_path = *event->text == '/' && !matches(event->text, noise, COUNT(noise));

    if (event->kind <= DENIED_LOOPBACK)
        classify_host(denials, event, policy);
    else if ((event->kind == DENIED_PROBE || event->kind == DENIED_READ) && is_path)
        classify_read(denials, event->text, event->kind == DENIED_PROBE, policy, view);
    else if (event->kind == DENIED_WRITE && is_path)
        classify_write(denials, event->text, policy, view);
    else if (event->kind == DENIED_RENAME && is_path)
        classify_rename(denials, event->text, view);
    else if (event->kind == DENIED_CALL)
        classify_call(denials, event->text, policy);
    else if (event->kind == DENIED_DISK)
        denials_add(denials, denial_of_limit("--disk", policy->disk.value, format_size));
    else if (event->kind == DENIED_TASKS)
        denials_add(denials, denial_of_limit("--pids", policy->pids.value, format_count));
    else if (event->kind == DENIED_UNTRACED)
        denials->blind = true;
}
