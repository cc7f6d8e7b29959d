/* The toolchains that the caller's PATH points into.
 *
 * A toolchain is known by its layout, and only after links are resolved. PATH may point
 * into a project that an earlier sandbox wrote to, so neither a link nor a setting found
 * there can make us show a folder that is not itself laid out as a toolchain. */
#include <stdlib.h>
#include <unistd.h>

#include "base/path.h"
#include "toolchain/steps.h"

/* Lists are words with spaces between them, and paths are relative to the root: the
 * folder above the one on PATH. */
struct toolchain {
    const char *folder;   /* its name on PATH */
    const char *marker;   /* a pattern that matches something in this kind of root */
    const char *parts;    /* what to show; NULL: the whole root */
    const char *variable; /* names the root */
    const char *inner;    /* a pattern for the installations within it */
    bool virtualenv;      /* needs the Python that it was made from */
    bool rustup;          /* needs RUSTUP_HOME */
};

/* Roots that other software shares, such as ~/.local, are shown in parts. */
#define PREFIX_PARTS "bin lib lib64 libexec include"

static const struct toolchain toolchains[] = {
    {"shims", .marker = "libexec/pyenv", .variable = "PYENV_ROOT", .inner = "versions/*"},
    {"shims", .marker = "libexec/rbenv", .variable = "RBENV_ROOT"},
    {"shims", .marker = "versions", .inner = "versions/*"}, /* similar tools, and packaged copies */
    {"shims", .marker = "installs", .inner = "installs/*/*"}, /* asdf, mise */
    {"bin", .marker = "pyvenv.cfg", .virtualenv = true},
    {"bin", .marker = "conda-meta", .inner = "envs/*"},
    {"condabin", .marker = "conda-meta", .inner = "envs/*"},
    {"bin", .marker = "bin/rustup", "bin", .rustup = true},
    {"bin", .marker = "bin/cargo", "bin lib", .rustup = true},
    {"bin", .marker = "pkg/tool"},       /* Go itself */
    {"bin", .marker = "pkg/mod", "bin"}, /* GOPATH */
    {"bin", .marker = "lib/modules"},    /* a JDK */
    {"bin", .marker = "lib/*.jar", "bin boot lib conf/logging"},
    {"bin", .marker = "Cellar", PREFIX_PARTS " sbin opt share Cellar"},
    {"bin", .marker = "bin/volta", .variable = "VOLTA_HOME"},
    {"bin", .marker = "bin/bun", "bin"},
    {"bin", .marker = "bin/deno", "bin"},
    {"bin", .marker = "bin/ghcup", "bin ghc"},
    {"bin", .marker = "include/node", PREFIX_PARTS},
    {"bin", .marker = "lib/node_modules", PREFIX_PARTS},
    {"bin", .marker = "lib/python3*/os.py", PREFIX_PARTS " ssl"},
    {"bin", .marker = "lib/ruby", PREFIX_PARTS},
};

static const char credentials[] = ".condarc condarc condarc.d .mambarc pip.conf .npmrc etc/npmrc "
                                  ".pypirc .netrc .env credentials credentials.toml .git/config";

static const char inner_credentials[] = "pip.conf etc/npmrc .condarc";

/* Passed on where set. Those that hold a path go only if it is visible. */
static const char *const variables[] = {
    "PYENV_ROOT",    "PYENV_VERSION", "RBENV_ROOT",       "RBENV_VERSION",
    "NODENV_ROOT",   "GOENV_ROOT",    "ASDF_DIR",         "ASDF_DATA_DIR",
    "MISE_DATA_DIR", "VIRTUAL_ENV",   "CONDA_PREFIX",     "CONDA_DEFAULT_ENV",
    "NVM_DIR",       "NVM_BIN",       "RUSTUP_TOOLCHAIN", "GOROOT",
    "GOPATH",        "JAVA_HOME",     "RUSTUP_HOME",      "CARGO_HOME",
};

/* Whether `part` exists within `root`, and no link leads it outside. */
static bool find_part(const char *root, const char *part, struct place *host)
{
    AUTO_FREE char *path = path_join(root, part);
    struct stat status;

    return host_lstat(path, &status) == 0 && host_resolve(path, host) == 0 &&
           path_under(host->path, root);
}

void show_toolchain_part(struct view *view, const struct toolchain_request *request,
                         const struct place *host)
{
    const struct strings *fixed = &request->policy->fixed_toolchains;
    bool may_show = !fixed->count;

    for (size_t i = 0; i < fixed->count; i++)
        may_show |= path_under(host->path, fixed->items[i]) != NULL;
    if (may_show || view_shows(view, host->path))
        add_implicit(view, host, FROM_TOOLCHAIN);
}

static void show_parts(struct view *view, const struct toolchain_request *request, const char *root,
                       const char *words)
{
    AUTO(strings_free) struct strings parts = strings_split(words, ' ');
    AUTO(place_free) struct place host = {0};

    for (size_t i = 0; i < parts.count; i++)
        if (find_part(root, parts.items[i], &host) && S_ISDIR(host.type))
            show_toolchain_part(view, request, &host);
}

static void hide_parts(struct view *view, const char *root, const char *words)
{
    AUTO(strings_free) struct strings parts = strings_split(words, ' ');
    AUTO(place_free) struct place host = {0};

    for (size_t i = 0; i < parts.count; i++) {
        if (!find_part(root, parts.items[i], &host))
            continue;
        enum node_origin origin = view_cover(view, host.path)->origin;

        if (origin == FROM_TOOLCHAIN || origin == FROM_SYSTEM)
            hide_host_path(view, host.path, host.type);
    }
}

/* Cargo's programs are proxies for the compilers that rustup keeps elsewhere. */
static void add_rustup_home(struct view *view, const struct toolchain_request *request)
{
    AUTO(place_free) struct place host = {0};
    AUTO_FREE char *path = path_join(getenv("HOME") ?: "/", getenv("RUSTUP_HOME") ?: ".rustup");

    if (host_resolve(path, &host) == 0 && !holds_home(request->spec->account_home, host.path) &&
        has_marker(host.path, "toolchains")) {
        show_toolchain_part(view, request, &host);
        set_variable(view, "RUSTUP_HOME", path);
    }
}

static const struct toolchain *recognise(const char *root, const char *folder)
{
    for (size_t i = 0; i < COUNT(toolchains); i++)
        if (streq(toolchains[i].folder, folder) && has_marker(root, toolchains[i].marker))
            return &toolchains[i];
    return NULL;
}

static void hide_credentials(struct view *view, const char *root, const struct toolchain *kind)
{
    AUTO(strings_free)
    struct strings inner = kind->inner ? find_within(root, kind->inner) : (struct strings){0};

    hide_parts(view, root, kind->parts ? inner_credentials : credentials);
    for (size_t i = 0; i < inner.count; i++)
        hide_parts(view, inner.items[i], inner_credentials);
}

/* Shows the toolchain that a folder of programs belongs to. Returns its kind, or NULL, and
 * leaves its root in `root`. */
static const struct toolchain *add_from_folder(struct view *view,
                                               const struct toolchain_request *request,
                                               const char *folder, char **root)
{
    AUTO(place_free) struct place host = {0};

    if (*folder != '/' || host_resolve(folder, &host) < 0)
        return NULL;
    *root = path_parent(host.path);
    if (view_cover(view, host.path)->origin == FROM_SYSTEM)
        view_mirror_links(view, &host);
    if (streq(*root, "/usr") || streq(*root, "/usr/local"))
        return NULL;
    const struct toolchain *kind = recognise(*root, path_name(host.path));

    if (!kind || holds_home(request->spec->account_home, *root))
        return NULL;
    show_parts(view, request, *root, kind->parts ?: ".");
    hide_credentials(view, *root, kind);
    view_mirror_links(view, &host);
    if (kind->variable)
        set_variable(view, kind->variable, *root);
    return kind;
}

/* A virtualenv's python is a link to the original, or a copy of it. */
static void add_base_python(struct view *view, const struct toolchain_request *request,
                            const char *root)
{
    AUTO(place_free) struct place host = {0};
    AUTO_FREE char *python = path_join(root, "bin/python");
    AUTO_FREE char *settings = path_join(root, "pyvenv.cfg");
    AUTO(strings_free) struct strings folders = settings_read(settings, "home");

    if (host_resolve(python, &host) < 0)
        return;
    while (folders.count > 1)
        strings_remove(&folders, 1);
    strings_push(&folders, path_parent(host.path));
    for (size_t i = 0; i < folders.count; i++) {
        AUTO_FREE char *base = NULL;

        add_from_folder(view, request, folders.items[i], &base);
    }
    if (view_shows(view, host.path))
        view_mirror_links(view, &host);
}

void show_toolchain_of(struct view *view, const struct toolchain_request *request,
                       const char *folder)
{
    AUTO_FREE char *root = NULL;
    const struct toolchain *kind = add_from_folder(view, request, folder, &root);

    if (kind && kind->virtualenv)
        add_base_python(view, request, root);
    if (kind && kind->rustup)
        add_rustup_home(view, request);
}

/* `.venv/bin/pytest` needs the same as it would with that folder on PATH. And uv, Poetry and make
 * use the project's .venv, though it is on no PATH. */
static void add_for_project(struct view *view, const struct toolchain_request *request)
{
    AUTO_FREE char *cwd = host_cwd();
    AUTO_FREE char *start = path_expand_tilde(request->spec->chdir ?: cwd ?: "/", view->home);
    const char *programs[] = {request->command, ".venv/bin/python"};

    for (size_t i = 0; i < COUNT(programs); i++) {
        AUTO_FREE char *path =
            strchr(programs[i] ?: "", '/') ? path_join(start, programs[i]) : NULL;
        AUTO_FREE char *folder = path ? path_parent(path) : NULL;

        if (folder && view_shows(view, folder))
            show_toolchain_of(view, request, folder);
    }
}

void show_toolchains(struct view *view, const struct toolchain_request *request)
{
    AUTO(strings_free) struct strings folders = strings_split(getenv("PATH") ?: "", ':');
    AUTO(strings_free) struct strings seen = {0};

    for (size_t i = 0; i < folders.count; i++) {
        if (!strings_contain(&seen, folders.items[i]))
            show_toolchain_of(view, request, folders.items[i]);
        strings_add(&seen, folders.items[i]);
    }
    add_for_project(view, request);
    hide_parts(view, "/usr", "etc/npmrc local/etc/npmrc");
    for (size_t i = 0; i < COUNT(variables); i++) {
        AUTO(place_free) struct place inside = {0};
        const char *value = getenv(variables[i]);

        if (value && (*value != '/' || (view_resolve(view, value, &inside) == 0 && inside.type)))
            set_variable(view, variables[i], value);
    }
}

struct strings toolchains_find(void)
{
    static const struct policy policy;
    static const struct view_spec spec;
    AUTO(view_free) struct view view = {0};
    struct strings folders = {0};

    view_make(&view, NODE_FOLDER, FROM_SANDBOX, "/", NULL);
    show_toolchains(&view, &(struct toolchain_request){&policy, .spec = &spec});
    for (size_t i = 0; i < view.count; i++)
        if (view.nodes[i].origin == FROM_TOOLCHAIN)
            strings_add(&folders, view.nodes[i].source);
    return folders;
}
