/* What git's settings mean: which hold credentials, which run nothing, and which name files. */
#include <limits.h>
#include <stdlib.h>

#include "base/host.h"
#include "base/path.h"
#include "sensitive/git-config.h"
#include "sensitive/table.h"

/* All that git init, clone, submodule and sparse-checkout write, and the usual preferences. */
static const char *const inert_keys[] = {
    "advice.*",
    "branch.description",
    "branch.merge",
    "branch.pushremote",
    "branch.rebase",
    "branch.remote",
    "branch.vscode-merge-base",
    "color.*",
    "commit.gpgsign",
    "core.autocrlf",
    "core.bare",
    "core.eol",
    "core.filemode",
    "core.ignorecase",
    "core.logallrefupdates",
    "core.precomposeunicode",
    "core.quotepath",
    "core.repositoryformatversion",
    "core.safecrlf",
    "core.sharedrepository",
    "core.sparsecheckout",
    "core.sparsecheckoutcone",
    "core.symlinks",
    "core.untrackedcache",
    "extensions.*",
    "fetch.prune",
    "gc.auto",
    "index.sparse",
    "index.version",
    "init.defaultbranch",
    "lfs.repositoryformatversion",
    "maintenance.auto",
    "merge.conflictstyle",
    "merge.ff",
    "pull.ff",
    "pull.rebase",
    "push.autosetupremote",
    "push.default",
    "receive.denynonfastforwards",
    "remote.fetch",
    "remote.gh-resolved",
    "remote.mirror",
    "remote.partialclonefilter",
    "remote.promisor",
    "remote.prune",
    "remote.push",
    "remote.pushdefault",
    "remote.tagopt",
    "submodule.active",
    "submodule.branch",
    "tag.gpgsign",
    "user.email",
    "user.name",
};

static const char *const url_keys[] = {"remote.url", "remote.pushurl", "submodule.url"};

static const char *const credential_keys[] = {"credential.*", "http.extraheader", "http.cookiefile",
                                              "imap.pass", "sendemail.smtppass"};

bool git_setting_is(const struct git_setting *setting, const char *key)
{
    const char *rest = after_prefix(key, setting->section);

    return rest && *rest == '.' && (streq(rest + 1, "*") || streq(rest + 1, setting->name));
}

static bool is_any(const struct git_setting *setting, const char *const *keys, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (git_setting_is(setting, keys[i]))
            return true;
    return false;
}

bool git_setting_is_inert(const struct git_setting *setting)
{
    const char *value = setting->value ?: "";

    /* Where git wants a remote, HELPER::ADDRESS runs a program. */
    if (*value == '-' || after_prefix(value + strcspn(value, ":/["), "::"))
        return false;
    return is_any(setting, inert_keys, COUNT(inert_keys)) ||
           is_any(setting, url_keys, COUNT(url_keys));
}

static bool is_no_credential(const struct git_setting *setting, const void *unused)
{
    AUTO_FREE char *line = xasprintf("%s=x", setting->name);
    /* A proxy's URL needs no scheme, so text_without_logins() would miss its login. */
    bool is_proxy_login = streq(setting->name, "proxy") && strchr(setting->value ?: "", '@');

    (void)unused;
    return !is_any(setting, credential_keys, COUNT(credential_keys)) && !is_proxy_login &&
           (streq(setting->name, "signingkey") || streq(setting->section, "alias") ||
            !text_has_token(line));
}

static void drop_logins(char **text)
{
    AUTO_FREE char *old = *text;

    *text = old ? text_without_logins(old) : NULL;
}

char *git_config_without_credentials(const char *text, size_t size)
{
    AUTO(git_config_free) struct git_config config = {0};
    AUTO_FREE char *plain = text_without_logins(text);
    bool is_sound = git_config_parse(&config, text, size);
    bool had_keys = git_config_filter(&config, is_no_credential, NULL);
    AUTO_FREE char *before = git_config_format(&config);

    for (size_t i = 0; i < config.count; i++) {
        drop_logins(&config.items[i].subsection);
        drop_logins(&config.items[i].value);
    }
    AUTO_FREE char *after = git_config_format(&config);
    /* A comment may hold an old credential. */
    bool is_clean = is_sound && !had_keys && streq(before, after) && streq(plain, text) &&
                    !strcasestr(text, "extraheader");

    return is_clean ? NULL : take_pointer(&after);
}

static void add_paths(struct strings *paths, const struct git_config *config, const char *key,
                      const char *folder)
{
    for (const struct git_setting *each = config->items; each < config->items + config->count;
         each++) {
        if (!git_setting_is(each, key) || !each->value || !*each->value ||
            strlen(each->value) >= PATH_MAX)
            continue;
        AUTO_FREE char *expanded = path_expand_tilde(each->value, getenv("HOME"));
        AUTO_FREE char *path = path_join(folder, expanded);

        if (!strings_contain(paths, path))
            strings_push(paths, take_pointer(&path));
    }
}

static struct git_config read_config(const char *file)
{
    struct git_config config = {0};
    size_t size;
    AUTO_FREE char *text = host_read_file(file, GIT_CONFIG_MOST_BYTES, &size);

    if (text)
        git_config_parse(&config, text, size);
    return config;
}

struct strings git_config_paths(const char *file, const char *key, const char *folder)
{
    AUTO(git_config_free) struct git_config config = read_config(file);
    struct strings paths = {0};

    add_paths(&paths, &config, key, folder);
    return paths;
}

struct strings git_config_files(const char *file)
{
    enum { MOST_READ = 64 };
    struct strings files = {0};

    strings_add(&files, file);
    for (size_t i = 0; i < files.count && i < MOST_READ; i++) {
        AUTO(git_config_free) struct git_config config = read_config(files.items[i]);
        AUTO_FREE char *folder = path_parent(files.items[i]);

        add_paths(&files, &config, "include.path", folder);
        add_paths(&files, &config, "includeif.path", folder);
    }
    return files;
}
