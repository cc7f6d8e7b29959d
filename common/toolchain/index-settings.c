/* Where the package clients fetch from. A sandbox that lacked these settings would ask a public
 * index for private packages, and Cargo and Maven would not find what they have cached. */
#include <stdlib.h>
#include <strings.h>
#include <unistd.h>

#include "base/path.h"
#include "sensitive/filter.h"
#include "sensitive/table.h"
#include "toolchain/steps.h"

#define GO_SETTINGS                                                                                \
    "GOPROXY GONOPROXY GOPRIVATE GOSUMDB GONOSUMDB GOINSECURE GOVCS GOFLAGS GOTOOLCHAIN"

static const char variables[] =
    "PIP_INDEX_URL PIP_EXTRA_INDEX_URL PIP_TRUSTED_HOST PIP_NO_INDEX PIP_FIND_LINKS "
    "PIP_REQUIRE_HASHES PIP_ONLY_BINARY "
    "UV_INDEX UV_DEFAULT_INDEX UV_INDEX_URL UV_EXTRA_INDEX_URL UV_INDEX_STRATEGY UV_FIND_LINKS "
    "UV_INSECURE_HOST UV_OFFLINE "
    "NPM_CONFIG_REGISTRY NPM_CONFIG_@*:REGISTRY NPM_CONFIG_OFFLINE NPM_CONFIG_IGNORE_SCRIPTS "
    "PNPM_CONFIG_REGISTRY "
    "COREPACK_NPM_REGISTRY YARN_REGISTRY YARN_NPM_REGISTRY_SERVER "
    "CARGO_REGISTRIES_*_INDEX CARGO_REGISTRIES_*_PROTOCOL CARGO_REGISTRY_DEFAULT "
    "CARGO_NET_OFFLINE " GO_SETTINGS;

static const struct settings_filter pip = {
    SYNTAX_INI,
    "*.index-url *.extra-index-url *.trusted-host *.no-index *.find-links "
    "*.require-hashes *.only-binary",
    "global.cache-dir global.cert"};

static const struct settings_filter uv = {
    SYNTAX_TOML,
    "index index-url extra-index-url index-strategy no-index find-links allow-insecure-host "
    "offline "
    "exclude-newer index.name index.url index.default index.explicit index.format pip.index-url "
    "pip.extra-index-url pip.no-index pip.find-links",
    "cache-dir"};

/* The last ones decide what an install runs and writes. */
static const struct settings_filter npm = {
    SYNTAX_FLAT,
    "registry @*:registry offline prefer-offline replace-registry-host ignore-scripts "
    "legacy-peer-deps save-exact omit-lockfile-registry-resolved audit fund update-notifier",
    "cache store-dir cafile"};

static const struct settings_filter cargo = {
    SYNTAX_TOML,
    .kept = "source.*.replace-with source.*.registry source.*.local-registry source.*.directory "
            "source.*.git source.*.branch source.*.tag source.*.rev registries.*.index "
            "registries.*.protocol registry.default net.offline net.git-fetch-with-cli",
    .noted = "http.cainfo"};

static const struct settings_filter go = {SYNTAX_FLAT, GO_SETTINGS, "GOPATH GOMODCACHE"};

static const struct settings_filter maven = {
    SYNTAX_XML,
    "settings offline mirrors mirror id name url mirrorOf mirrorOfLayouts layout blocked profiles "
    "profile activation activeByDefault activeProfiles activeProfile repositories repository "
    "pluginRepositories pluginRepository releases snapshots enabled updatePolicy checksumPolicy",
    "localRepository"};

/* Later files override earlier ones. */
static const struct settings_file {
    const char *client;
    const struct settings_filter *filter;
    const char *path;
    const char *variable; /* names another file; or NULL */
    const char *inside;   /* or NULL for `path` */
} files[] = {
    {"pip", &pip, .path = "/etc/xdg/pip/pip.conf"},
    {"pip", &pip, .path = "/etc/pip.conf"},
    {"pip", &pip, .path = "~/.pip/pip.conf"},
    {"pip", &pip, "~/.config/pip/pip.conf", .variable = "PIP_CONFIG_FILE"},
    {"uv", &uv, .path = "/etc/uv/uv.toml"},
    {"uv", &uv, "~/.config/uv/uv.toml", .variable = "UV_CONFIG_FILE"},
    {"npm", &npm, "/etc/npmrc", "NPM_CONFIG_GLOBALCONFIG", "~/.npmrc"},
    {"npm", &npm, "~/.npmrc", .variable = "NPM_CONFIG_USERCONFIG"},
    {"npm", &npm, .path = "~/.config/pnpm/rc"},
    {"go", &go, "~/.config/go/env", .variable = "GOENV"},
    {"maven", &maven, .path = "/etc/maven/settings.xml"},
    {"maven", &maven, .path = "~/.m2/settings.xml"},
};

/* npm takes its variables in either letter case. */
static const char *find_variable(const char *name)
{
    for (char **entry = environ; name && entry && *entry; entry++)
        if (strncasecmp(*entry, name, strlen(name)) == 0 && (*entry)[strlen(name)] == '=')
            return *entry + strlen(name) + 1;
    return NULL;
}

/* A client writes its URLs into its cache. Go does not, and all but Maven leave out the login. */
static void note_token(struct strings *locations, const char *client, const char *text,
                       const char *kept)
{
    AUTO_FREE char *plain = streq(client, "maven") ? text_without_logins(text) : NULL;
    AUTO_FREE char *entry = xasprintf("%s." HAS_TOKEN "=", client);

    if ((strstr(kept, REDACTED) && !streq(client, "go")) || (plain && !streq(plain, text)))
        strings_set(locations, entry);
}

static void pass_file(struct view *view, const struct settings_file *file,
                      struct strings *locations)
{
    const char *chosen = find_variable(file->variable);
    AUTO_FREE char *path = user_path(chosen && *chosen ? chosen : file->path);
    AUTO_FREE char *text = path ? settings_text(path) : NULL;
    AUTO(strings_free) struct strings noted = {0};

    if (!text)
        return;
    AUTO_FREE char *kept = settings_filter(file->filter, text, &noted);

    if (strchr(kept, file->filter->syntax == SYNTAX_XML ? '/' : '='))
        put_settings(view, file->inside ?: file->path, kept);
    note_token(locations, file->client, text, kept);
    for (size_t i = 0; i < noted.count; i++) {
        AUTO_FREE char *entry = xasprintf("%s.%s", file->client, noted.items[i]);

        strings_set(locations, entry);
    }
}

/* Each installation of Node has such a file, which toolchains.c has hidden. */
static void pass_hidden_npm_files(struct view *view, struct strings *locations)
{
    AUTO(strings_free) struct strings paths = {0};

    for (const struct node *node = view->nodes; node < view->nodes + view->count; node++)
        if (node->origin == FROM_HIDING && streq(path_name(node->path), "npmrc"))
            strings_add(&paths, node->path);
    for (size_t i = 0; i < paths.count; i++)
        pass_file(view, &(struct settings_file){"npm", &npm, paths.items[i], .inside = "~/.npmrc"},
                  locations);
}

static void pass_cargo_files(struct view *view, struct strings *locations)
{
    static const char *const names[] = {"config", "config.toml"};
    const char *home = getenv("CARGO_HOME") ?: strings_lookup(&view->variables, "CARGO_HOME");

    for (size_t i = 0; i < COUNT(names); i++) {
        AUTO_FREE char *path =
            xasprintf("%s/%s", home && *home == '/' ? home : "~/.cargo", names[i]);

        pass_file(view, &(struct settings_file){"cargo", &cargo, .path = path}, locations);
    }
}

static void pass_variables(struct view *view, struct strings *locations)
{
    for (char **entry = environ; entry && *entry; entry++) {
        /* A first look, since there may be hundreds. */
        if (!strchr("CGNPUYnp", **entry) || !strchr(*entry, '='))
            continue;
        AUTO_FREE char *name = xstrndup(*entry, strcspn(*entry, "="));
        AUTO_FREE char *value = matches_any(variables, name)
                                    ? value_without_credentials(strchr(*entry, '=') + 1)
                                    : NULL;

        if (!value)
            continue;
        set_variable(view, name, value);
        for (size_t i = 0; i < COUNT(files); i++)
            if (strncasecmp(name, files[i].client, strlen(files[i].client)) == 0)
                note_token(locations, files[i].client, "", value);
    }
}

void show_index_settings(struct view *view, struct toolchain_request *request)
{
    /* uv would warn that it cannot link from its cache, which is another mount, to the project. */
    put_settings(view, "/etc/uv/uv.toml", "link-mode = \"copy\"\n");
    pass_hidden_npm_files(view, &request->locations);
    for (size_t i = 0; i < COUNT(files); i++)
        pass_file(view, &files[i], &request->locations);
    pass_cargo_files(view, &request->locations);
    pass_variables(view, &request->locations);
}
