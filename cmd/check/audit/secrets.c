/* Credentials and sockets that the view still exposes. Both are recognised by name. */
#include "cmd/check/audit/steps.h"

#include <fcntl.h>
#include <fnmatch.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/file.h"
#include "base/path.h"
#include "base/text.h"
#include "core/jail/landlock.h"
#include "sensitive/table.h"

enum { MOST_ENTRIES = 50000, CREDENTIAL_DEPTH = 4 };

static const char system_credentials[] =
    "/etc/shadow /etc/gshadow /etc/ssh/ssh_host_rsa_key /etc/ssh/ssh_host_ecdsa_key "
    "/etc/ssh/ssh_host_ed25519_key /etc/ssl/private /etc/krb5.keytab /etc/kubernetes "
    "/etc/rancher/k3s/k3s.yaml /run/secrets /run/credentials";

/* Connecting to one of these is enough to act as root, or as the caller. */
static const char system_sockets[] =
    "/run/docker.sock /run/containerd/containerd.sock /run/podman/podman.sock /run/crio/crio.sock "
    "/run/k3s/containerd/containerd.sock /run/buildkit/buildkitd.sock /run/libvirt/libvirt-sock "
    "/var/lib/lxd/unix.socket /var/snap/lxd/common/lxd/unix.socket /var/lib/incus/unix.socket "
    "/run/snapd.socket /run/systemd/private /run/dbus/system_bus_socket /tmp/.X11-unix/X0 "
    "/tmp/.X11-unix/X1";

static const char runtime_sockets[] =
    "docker.sock podman/podman.sock bus systemd/private gnupg/S.gpg-agent keyring/ssh";

static const char socket_variables[] = "DOCKER_HOST CONTAINER_HOST SSH_AUTH_SOCK";

/* Patterns for the search. Projects often have `suspect_names` with no secret in them. */
static const char credential_names[] = ".ssh .gnupg .aws .azure .kube .git-credentials .netrc";
static const char suspect_names[] =
    ".env .env.* .npmrc .pypirc id_rsa id_ecdsa id_ed25519 *.tfstate";
static const char socket_names[] =
    "docker*.sock containerd*.sock podman*.sock crio.sock buildkitd.sock libvirt-sock S.gpg-agent*";

/* These patterns match whole paths. */
static const char harmless_paths[] = "*.pub */known_hosts* */authorized_keys* */.ssh/config "
                                     "*/.aws/config *.example *.sample *.template *.dist";

/* Large, and not where people keep their secrets. */
static const char unsearched_names[] = ".git node_modules site-packages __pycache__";

typedef void path_check(struct audit *audit, const char *host);

static bool matches(const char *patterns, const char *name)
{
    char pattern[32];

    while (*patterns) {
        int length = (int)strcspn(patterns, " ");

        snprintf(pattern, sizeof(pattern), "%.*s", length, patterns);
        if (fnmatch(pattern, name, 0) == 0)
            return true;
        patterns += length + (patterns[length] == ' ');
    }
    return false;
}

/* The node that lets the program read a file at or beneath `path`, other than a harmless one. */
static const struct node *find_leak(const struct audit *audit, const char *path, int depth,
                                    char **leaked)
{
    AUTO_FREE char *host = realpath(path, NULL);
    const struct node *node = NULL;
    struct stat status;

    if (!host || stat(host, &status) < 0 || matches(harmless_paths, path))
        return NULL;
    if (S_ISREG(status.st_mode)) {
        node = find_exposure(audit, host);
        if (!node || !may_read(node, host))
            return NULL;
        *leaked = take_pointer(&host);
        return node;
    }
    AUTO_CLOSEDIR DIR *listing =
        S_ISDIR(status.st_mode) && depth ? open_folder(AT_FDCWD, host) : NULL;

    for (const struct dirent *entry; listing && !node && (entry = next_entry(listing));) {
        AUTO_FREE char *inner = path_join(host, entry->d_name);

        node = find_leak(audit, inner, depth - 1, leaked);
    }
    return node;
}

static char *suggest_hiding(const char *host)
{
    AUTO_FREE char *word = text_quote(host);

    return xasprintf("grant less, or add --hide %s", word);
}

static void report_credentials(struct audit *audit, const char *host, enum severity severity)
{
    AUTO_FREE char *leaked = NULL;
    const struct node *node = find_leak(audit, host, CREDENTIAL_DEPTH, &leaked);

    if (!node)
        return;
    /* A link may lead out of the folder, and hiding the folder would then not help. */
    const char *subject = path_under(leaked, host) ? host : leaked;
    AUTO_FREE char *route = describe_route(node);
    AUTO_FREE char *fix = suggest_hiding(subject);

    audit_add(audit, severity, "credentials", subject, fix, "'%s' %s, and can be read %s", subject,
              severity == SEVERITY_SERIOUS ? "is a place for credentials" : "may hold secrets",
              route);
}

static void check_credentials(struct audit *audit, const char *host)
{
    report_credentials(audit, host, SEVERITY_SERIOUS);
}

/* Whether the socket cannot be connected to. An overlay may block it too, which is not checked. */
static bool is_surely_closed(const struct audit *audit, const struct node *node)
{
    if (audit->policy->tier == TIER_WASM)
        return true;
    if (S_ISSOCK(node->type) || !landlock_stops_sockets() || audit->policy->nested)
        return false;
    for (; node != audit->view.nodes; node = view_parent(&audit->view, node))
        if (node->kind == NODE_BIND && node->writable)
            return false;
    return true;
}

static void check_socket(struct audit *audit, const char *host)
{
    const struct node *node = find_exposure(audit, host);
    struct stat status;

    if (!node || stat(host, &status) < 0 || !S_ISSOCK(status.st_mode))
        return;
    AUTO_FREE char *route = describe_route(node);
    AUTO_FREE char *fix = suggest_hiding(host);

    if (is_surely_closed(audit, node))
        audit_add(audit, SEVERITY_WARNING, "socket", host, fix,
                  "the socket '%s' is visible %s; connections to it fail here, but with another "
                  "kernel or tier they might not",
                  host, route);
    else
        audit_add(audit, SEVERITY_SERIOUS, "socket", host, fix,
                  "the socket '%s' is within reach %s; a client of it can act outside the sandbox",
                  host, route);
}

static void look_at(struct audit *audit, const char *path, path_check *check)
{
    AUTO_FREE char *host = realpath(path, NULL);

    if (host)
        check(audit, host);
}

static void look_in(struct audit *audit, const char *folder, const char *names, path_check *check)
{
    AUTO(strings_free) struct strings list = strings_split(names, ' ');

    for (size_t i = 0; i < list.count; i++) {
        AUTO_FREE char *path = path_join(folder, list.items[i]);

        look_at(audit, path, check);
    }
}

static void look_at_variables(struct audit *audit, const char *variables, path_check *check)
{
    AUTO(strings_free) struct strings names = strings_split(variables, ' ');

    for (size_t i = 0; i < names.count; i++) {
        const char *value = getenv(names.items[i]) ?: "";

        look_at(audit, after_prefix(value, "unix://") ?: value, check);
    }
}

static void look_at_usual_places(struct audit *audit)
{
    AUTO_FREE char *runtime = xasprintf("/run/user/%u", geteuid());

    for (size_t i = 0; i < audit->homes.count; i++)
        for (const struct sensitive *row = sensitive_table(); row->pattern; row++)
            if (row->kind == SECRET || row->kind == SECRET_FOLDER || row->kind == SECRET_LINES)
                look_in(audit, audit->homes.items[i], row->pattern, check_credentials);
    look_in(audit, "/", system_credentials, check_credentials);
    look_at_variables(audit, secret_variables, check_credentials);
    look_in(audit, "/", system_sockets, check_socket);
    look_in(audit, getenv("XDG_RUNTIME_DIR") ?: runtime, runtime_sockets, check_socket);
    look_at_variables(audit, socket_variables, check_socket);
}

/* A file that merely lies in the current folder is not serious: a project may have test data. */
static void check_by_name(struct audit *audit, const char *host)
{
    const char *name = path_name(host);

    if (matches(socket_names, name)) {
        check_socket(audit, host);
    } else if (matches(credential_names, name)) {
        const struct node *node = find_exposure(audit, host);

        report_credentials(audit, host,
                           node && node->origin == FROM_CWD ? SEVERITY_WARNING : SEVERITY_SERIOUS);
    } else if (matches(suspect_names, name)) {
        report_credentials(audit, host, SEVERITY_WARNING);
    }
}

static void search_folder(struct audit *audit, const char *folder, struct strings *queue,
                          size_t *budget)
{
    AUTO_CLOSEDIR DIR *listing = open_folder(AT_FDCWD, folder);

    for (const struct dirent *entry; listing && *budget && (entry = next_entry(listing));
         --*budget) {
        AUTO_FREE char *host = path_join(folder, entry->d_name);

        if (entry->d_type != DT_LNK)
            check_by_name(audit, host);
        if (entry->d_type != DT_DIR || matches(unsearched_names, entry->d_name))
            continue;
        const struct node *node = find_exposure(audit, host);

        /* A folder with a node of its own is in the queue already. */
        if (node && !streq(node->source, host))
            strings_push(queue, take_pointer(&host));
    }
}

/* Breadth first, since the likely places are near the top. */
static void search(struct audit *audit)
{
    AUTO(strings_free) struct strings queue = {0};
    size_t budget = MOST_ENTRIES, done = 0;

    for (size_t i = 0; i < audit->view.count; i++) {
        const struct node *node = &audit->view.nodes[i];

        if (!is_granted(audit, node) || node->origin == FROM_TOOLCHAIN ||
            node->origin == FROM_CACHE)
            continue;
        check_by_name(audit, node->source);
        if (S_ISSOCK(node->type))
            audit_add(audit, SEVERITY_WARNING, "socket", node->source,
                      "leave it out unless the job needs it",
                      "the program can connect to the socket '%s', and have its server act for it",
                      node->source);
        if (S_ISDIR(node->type) && !matches(unsearched_names, path_name(node->source)))
            strings_add(&queue, node->source);
    }
    while (done < queue.count && budget)
        search_folder(audit, queue.items[done++], &queue, &budget);
    if (!budget)
        audit_add(audit, SEVERITY_NOTE, "search", queue.items[done - 1], "grant smaller folders",
                  "the search for credentials and sockets stopped after %d entries", MOST_ENTRIES);
}

void audit_secrets(struct audit *audit)
{
    look_at_usual_places(audit);
    search(audit);
}
