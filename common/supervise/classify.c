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
#include "supervise/denials.h"

/* Paths that libraries, shells and interpreters try by themselves, and can do without. */
static const char *const noise[] = {
    "/proc/*",           "/sys/*",
    "/dev/log",          "/run/systemd/*",
    "*/run/nscd/*",      "/etc/bash*",
    "/etc/default/*",    "/etc/gai.conf",
    "/etc/gcrypt/*",     "/etc/gitattributes",
    "/etc/gnutls/*",     "/etc/host.conf",
    "/etc/ld.so.*",      "/etc/login.defs",
    "/etc/machine-id",   "/etc/profile*",
    "/etc/resolv.conf",  "/etc/selinux/*",
    "/etc/shells",       "/etc/zsh/*",
    "*/.bash_*",         "*/.bashrc",
    "*/.inputrc",        "*/.profile",
    "*/.python_history", "*/.terminfo*",
    "*/.zshenv",         "*/.zshrc",
    "*/.git/*.lock",     "*/__pycache__",
    "*/__pycache__/*",
};

/* A tool's own settings, which it looks for whether or not they matter. */
static const char *const settings[] = {
    "*/.cache/*", "*/.config/*", "*/.curlrc",  "*/.gitconfig", "*npmrc",      "*/.condarc",
    "*/.pip/*",   "*/.wgetrc",   "*/pip.conf", "*/.netrc",     "/etc/wgetrc",
};

/* The callers of these fall back to an older call at once. */
static const char *const replaced_calls[] = {"clone3", "openat2"};

static const char why_hidden[] = "that is hidden, by --hide or as a file of credentials";

static bool matches(const char *text, const char *const *patterns, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (fnmatch(patterns[i], text, 0) == 0)
            return true;
    return false;
}

static void classify_read(struct denials *denials, const char *path, bool is_probe,
                          const struct view *view)
{
    AUTO(place_free) struct place inside = {0};
    struct denial denial = {.kind = DENIAL_READ};
    struct stat status;

    const struct node *cover =
        view_resolve(view, path, &inside) == 0 ? view_cover(view, inside.path) : view->nodes;

    if (cover->is_secret) {
        /* Minor for settings such as git's, which are always read and lack
         * only their credentials. */
        denials_add(denials,
                    (struct denial){DENIAL_READ, xstrdup(path), secret_grant(view, cover, "--ro"),
                                    .is_secret = true, .minor = is_probe || *cover->source});
        return;
    }
    /* Granting the host's system files would not make up for those that an image lacks. */
    if ((node_is_own_root(view->nodes) && is_system_path(path)) || stat(path, &status) < 0 ||
        (!is_probe && access(path, R_OK) < 0))
        return;
    AUTO_FREE char *real = strstr(path, "/..") ? realpath(path, NULL) : NULL;
    bool is_device = S_ISCHR(status.st_mode) || S_ISBLK(status.st_mode) || S_ISFIFO(status.st_mode);

    denial.target = xstrdup(real ?: path);
    denial.minor = is_probe || matches(path, settings, COUNT(settings));
    if (cover->origin == FROM_HIDING)
        denial.why = why_hidden;
    else
        denial.grant = path_option(is_device ? "--rw" : "--ro", denial.target);
    denials_add(denials, denial);
}

/* `folder` is the nearest host path that exists. */
static char *grant_to_write(const struct node *cover, const char *folder)
{
    if (cover->origin == FROM_CWD)
        return xstrdup("--cow .");
    if (cover->kind != NODE_BIND ||
        (cover->origin != FROM_GRANT && cover->origin != FROM_PROTECTION))
        return path_option("--rw", folder);
    return grant_option("--rw", cover->source, cover->path);
}

static void classify_write(struct denials *denials, const char *path, const struct view *view)
{
    AUTO(place_free) struct place inside = {0};

    if (view_resolve(view, path, &inside) < 0)
        return;
    const struct node *cover = view_cover(view, inside.path);
    const char *host = inside.host ?: inside.path;
    AUTO_FREE char *parent = path_parent(host);
    bool exists = access(host, F_OK) == 0;
    struct denial denial = {.kind = DENIAL_WRITE};

    /* Outside the sandbox it would have failed too. */
    if (node_is_own_root(cover) || (!cover->is_secret && access(exists ? host : parent, W_OK) < 0))
        return;
    denial.target = xstrdup(inside.path);
    denial.minor = cover->origin == FROM_TOOLCHAIN || matches(path, settings, COUNT(settings));
    if (cover->is_secret)
        denial.grant = secret_grant(view, cover, "--rw");
    else if (cover->origin == FROM_HIDING)
        denial.why = why_hidden;
    else
        denial.grant = grant_to_write(cover, exists ? host : parent);
    denials_add(denials, denial);
}

static void classify_call(struct denials *denials, const char *text)
{
    char *end;
    int number = (int)strtol(text, &end, 10);
    const char *known = system_call_name(number);
    AUTO_FREE char *name = known ? xstrdup(known) : xasprintf("%d", number);

    if (!matches(name, replaced_calls, COUNT(replaced_calls)))
        denials_add(denials,
                    (struct denial){DENIAL_CALL, take_pointer(&name), .grant = xstrdup("--tier vm"),
                                    .minor = strtol(end, NULL, 10) != EPERM});
}

static bool is_allowed(const struct policy *policy, struct endpoint target)
{
    target.port = target.port ?: 443;
    return rules_allow(&policy->allowed_hosts, &target);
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
                                             .why = "TLS must name the host of its CONNECT"});
        return;
    }
    if (endpoint_parse(first, &target, &ignored) < 0 ||
        endpoint_parse(last ? last + 1 : first, &needed, &ignored) < 0)
        return;
    /* On the loopback the program may have reached a server of its own. */
    bool is_local = event->kind == DENIED_LOOPBACK;

    if (is_local && (!port_is_served(target.port) ||
                     (target.port == PROXY_PORT && policy->allowed_hosts.count)))
        return;
    /* If the proxy would allow the target, the program has bypassed the proxy. */
    bool is_direct = event->kind >= DENIED_CONNECT && is_allowed(policy, target);

    char *grant =
        !is_direct ? endpoint_grant(&needed) : xstrdup(is_local ? "--net host" : "--net nat");

    denials_add(denials,
                (struct denial){DENIAL_HOST, endpoint_format(&target), grant, .minor = is_local});
}

void denials_classify(struct denials *denials, const struct denial_event *event,
                      const struct policy *policy, const struct view *view)
{
    bool is_path = *event->text == '/' && !matches(event->text, noise, COUNT(noise));

    if (event->kind <= DENIED_LOOKUP)
        classify_host(denials, event, policy);
    else if ((event->kind == DENIED_PROBE || event->kind == DENIED_READ) && is_path)
        classify_read(denials, event->text, event->kind == DENIED_PROBE, view);
    else if (event->kind == DENIED_WRITE && is_path)
        classify_write(denials, event->text, view);
    else if (event->kind == DENIED_CALL)
        classify_call(denials, event->text);
    else if (event->kind == DENIED_DISK)
        denials_add(denials, denial_of_limit("--disk", policy->disk.value, format_size));
    else if (event->kind == DENIED_TASKS)
        denials_add(denials, denial_of_limit("--pids", policy->pids.value, format_count));
    else if (event->kind == DENIED_UNTRACED)
        denials->blind = true;
}
