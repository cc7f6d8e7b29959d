/* The toolchains that the caller's PATH points into.
 *
 * A toolchain is known by its layout, and only after links are resolved. PATH may point
 * into a project that an earlier sandbox wrote to, so neither a link nor a setting found
 * there can make us show a folder that is not itself laid out as a toolchain. */
#include <glob.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/path.h"
#include "core/view/settings.h"
#include "core/view/steps.h"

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
    {"bin", .marker = "bin/rustup", "bin registry git", "CARGO_HOME", .rustup = true},
    {"bin", .marker = "bin/cargo", "bin lib registry git", .rustup = true},
    {"bin", .marker = "pkg/tool"},               /* Go itself */
    {"bin", .marker = "pkg/mod", "bin pkg/mod"}, /* GOPATH */
    {"bin", .marker = "lib/modules"},            /* a JDK */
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

/* glob() would not report a failure. The "/." follows a link to a folder, as glob() expects. */
static void *glob_open(const char *path)
{
    AUTO_FREE char *inside = xasprintf("%s/.", path);

    return host_opendir(inside);
}

static struct dirent *glob_read(void *folder)
{
    return host_readdir(folder, "a toolchain");
}

static void glob_close(void *folder)
{
    closedir(folder);
}

/* The paths within `root` that match a pattern. */
static struct strings find_within(const char *root, const char *pattern)
{
    AUTO_FREE char *escaped = xcalloc(strlen(root) + 1, 2);
    struct strings paths = {0};
    glob_t found = {.gl_opendir = glob_open,
                    .gl_readdir = glob_read,
                    .gl_closedir = glob_close,
                    .gl_lstat = host_lstat,
                    .gl_stat = host_stat};

    for (char *out = escaped; *root; *out++ = *root++)
        if (strchr("*?[\\", *root))
            *out++ = '\\';
    AUTO_FREE char *path = path_join(escaped, pattern);

    if (glob(path, GLOB_NOSORT | GLOB_ALTDIRFUNC, NULL, &found) == 0)
        for (size_t i = 0; i < found.gl_pathc; i++)
            strings_add(&paths, found.gl_pathv[i]);
    globfree(&found);
    return paths;
}

static bool has_marker(const char *root, const char *marker)
{
    AUTO(strings_free) struct strings found = find_within(root, marker);

    return found.count > 0;
}

/* Calls `act` on each of `words` that exists within `root`, unless a link leads it outside. */
static void for_each_part(struct view *view, const char *root, const char *words,
                          void (*act)(struct view *, const struct place *))
{
    AUTO(strings_free) struct strings parts = strings_split(words, ' ');

    for (size_t i = 0; i < parts.count; i++) {
        AUTO(place_free) struct place host = {0};
        AUTO_FREE char *path = path_join(root, parts.items[i]);
        struct stat status;

        if (host_lstat(path, &status) == 0 && host_resolve(path, &host) == 0 &&
            path_under(host.path, root))
            act(view, &host);
    }
}

static bool may_show(const struct view *view, const char *host)
{
    const struct strings *fixed = &view->fixed_toolchains;

    for (size_t i = 0; fixed && i < fixed->count; i++)
        if (path_under(host, fixed->items[i]))
            return true;
    return !fixed || !fixed->count || view_shows(view, host);
}

static void show_part(struct view *view, const struct place *host)
{
    if (S_ISDIR(host->type) && may_show(view, host->path))
        add_implicit(view, host, FROM_TOOLCHAIN);
}

static void hide_part(struct view *view, const struct place *host)
{
    enum node_origin origin = view_cover(view, host->path)->origin;

    if (origin == FROM_TOOLCHAIN || origin == FROM_SYSTEM)
        hide_host_path(view, host->path, host->type);
}

static void set_variable(struct view *view, const char *name, const char *value)
{
    AUTO_FREE char *entry = xasprintf("%s=%s", name, value);

    strings_set(&view->variables, entry);
}

/* Cargo's programs are proxies for the compilers that rustup keeps elsewhere. */
static void add_rustup_home(struct view *view, const struct view_spec *spec)
{
    AUTO(place_free) struct place host = {0};
    AUTO_FREE char *path = path_join(getenv("HOME") ?: "/", getenv("RUSTUP_HOME") ?: ".rustup");

    if (host_resolve(path, &host) == 0 && !holds_home(spec->account_home, host.path) &&
        has_marker(host.path, "toolchains")) {
        show_part(view, &host);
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

    for_each_part(view, root, kind->parts ? inner_credentials : credentials, hide_part);
    for (size_t i = 0; i < inner.count; i++)
        for_each_part(view, inner.items[i], inner_credentials, hide_part);
}

/* Shows the toolchain that a folder of programs belongs to. Returns its kind, or NULL, and
 * leaves its root in `root`. */
static const struct toolchain *add_from_folder(struct view *view, const struct view_spec *spec,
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

    if (!kind || holds_home(spec->account_home, *root))
        return NULL;
    for_each_part(view, *root, kind->parts ?: ".", show_part);
    hide_credentials(view, *root, kind);
    view_mirror_links(view, &host);
    if (kind->variable)
        set_variable(view, kind->variable, *root);
    return kind;
}

/* A virtualenv's python is a link to the original, or a copy of it. */
static void add_base_python(struct view *view, const struct view_spec *spec, const char *root)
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

        add_from_folder(view, spec, folders.items[i], &base);
    }
    if (view_shows(view, host.path))
        view_mirror_links(view, &host);
}

static void add_with_needs(struct view *view, const struct view_spec *spec, const char *folder)
{
    AUTO_FREE char *root = NULL;
    const struct toolchain *kind = add_from_folder(view, spec, folder, &root);

    if (kind && kind->virtualenv)
        add_base_python(view, spec, root);
    if (kind && kind->rustup)
        add_rustup_home(view, spec);
}

/* `.venv/bin/pytest` needs the same as it would with that folder on PATH. */
static void add_for_command(struct view *view, const struct view_spec *spec)
{
    AUTO_FREE char *cwd = strchr(spec->command ?: "", '/') ? host_cwd() : NULL;
    AUTO_FREE char *start = cwd ? path_expand_tilde(spec->chdir ?: cwd, view->home) : NULL;
    AUTO_FREE char *command = cwd ? path_join(start, spec->command) : NULL;
    AUTO_FREE char *folder = command ? path_parent(command) : NULL;

    if (folder && view_shows(view, folder))
        add_with_needs(view, spec, folder);
}

void add_toolchains(struct view *view, const struct view_spec *spec)
{
    AUTO(strings_free) struct strings folders = strings_split(getenv("PATH") ?: "", ':');
    AUTO(strings_free) struct strings seen = {0};

    view->fixed_toolchains = spec->fixed_toolchains;
    for (size_t i = 0; i < folders.count; i++) {
        if (!strings_contain(&seen, folders.items[i]))
            add_with_needs(view, spec, folders.items[i]);
        strings_add(&seen, folders.items[i]);
    }
    add_for_command(view, spec);
    for_each_part(view, "/usr", "etc/npmrc local/etc/npmrc", hide_part);
    for (size_t i = 0; i < COUNT(variables); i++) {
        AUTO(place_free) struct place inside = {0};
        const char *value = getenv(variables[i]);

        if (value && (*value != '/' || (view_resolve(view, value, &inside) == 0 && inside.type)))
            set_variable(view, variables[i], value);
    }
}

struct strings toolchains_find(void)
{
    AUTO(view_free) struct view view = {0};
    struct strings folders = {0};

    view_make(&view, NODE_FOLDER, FROM_SANDBOX, "/", NULL);
    add_toolchains(&view, &(struct view_spec){0});
    for (size_t i = 0; i < view.count; i++)
        if (view.nodes[i].origin == FROM_TOOLCHAIN)
            strings_add(&folders, view.nodes[i].source);
    return folders;
}
