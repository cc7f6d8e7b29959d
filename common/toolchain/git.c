/* The caller's git identity and preferences, from wherever git reads them: the system's file, the
 * two global ones, the files that those include, and the environment. Only listed settings get
 * through, so none that holds a credential or names a program. */
#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <strings.h>

#include "base/path.h"
#include "sensitive/filter.h"
#include "sensitive/git-config.h"
#include "sensitive/table.h"
#include "toolchain/steps.h"

enum { DEEPEST_INCLUDE = 10, MOST_FILES = 64, MOST_VARIABLES = 256 };

/* Signing is left out, since the key is. A filter's program is left out too, but not that it is
 * required: git then fails, rather than commit what git-lfs would have replaced. */
static const char preferences[] =
    "user.name user.email user.useconfigonly author.name author.email committer.name "
    "committer.email add.ignoreerrors advice.* am.* apply.* blame.coloring blame.date branch.sort "
    "branch.autosetup* checkout.defaultremote checkout.guess clean.requireforce color.* column.* "
    "commit.cleanup commit.status commit.verbose core.abbrev core.autocrlf core.comment* core.eol "
    "core.quotepath core.safecrlf core.whitespace diff.algorithm diff.color* diff.context "
    "diff.*prefix diff.indentheuristic diff.relative diff.rename* diff.submodule "
    "diff.wserrorhighlight fetch.prune* filter.required format.pretty format.signoff gc.auto "
    "grep.* "
    "help.autocorrect i18n.* init.default* log.abbrevcommit log.date log.decorate log.follow "
    "maintenance.auto merge.autostash merge.conflictstyle merge.ff merge.log merge.rename* "
    "pretty.* "
    "protocol.allow protocol.version pull.ff pull.rebase push.autosetupremote push.default "
    "push.followtags rebase.* rerere.* stash.* status.* submodule.recurse tag.sort versionsort.*";

/* Settings that name a file of text, which is copied. The last two files count without one. */
static const struct text_file {
    const char *key, *usual;
} text_files[] = {{"commit.template", NULL},
                  {"core.excludesfile", "~/.config/git/ignore"},
                  {"core.attributesfile", "~/.config/git/attributes"}};

static const char *const identity_variables[] = {"GIT_AUTHOR_NAME",
                                                 "GIT_AUTHOR_EMAIL",
                                                 "GIT_AUTHOR_DATE",
                                                 "GIT_COMMITTER_NAME",
                                                 "GIT_COMMITTER_EMAIL",
                                                 "GIT_COMMITTER_DATE",
                                                 "EMAIL"};

struct copier {
    struct view *view;
    struct strings *locations;
    const char *path; /* of the main file inside; the others get a number after it */
    unsigned files_read, files_made;
};

static void copy_file(struct copier *copier, const char *path, unsigned depth, FILE *out);

static bool is_harmless(const struct git_setting *setting)
{
    AUTO_FREE char *key = xasprintf("%s.%s", setting->section, setting->name);
    const char *value = setting->value ?: "";

    if (streq(setting->section, "alias"))
        return *value != '!' && !text_has_token(value) && !strcasestr(value, "extraheader");
    /* A mirror, but not a rule that adds a token or turns to ssh, whose keys are missing. */
    if (git_setting_is(setting, "url.insteadof") && setting->subsection) {
        AUTO_FREE char *both = xasprintf("%s %s", setting->subsection, value);
        AUTO_FREE char *plain = value_without_credentials(both);

        return after_prefix(both, "http") && plain && streq(plain, both);
    }
    return matches_any(preferences, key);
}

static void print_setting(const struct git_setting *setting, FILE *out)
{
    AUTO_FREE char *text =
        git_config_format(&(struct git_config){(struct git_setting *)setting, 1});

    fputs(text, out);
}

/* Returns the path inside of a new file with that text, or NULL. */
static char *put_numbered(struct copier *copier, const char *text)
{
    AUTO_FREE char *path = xasprintf("%s.%u", copier->path, ++copier->files_made);

    return *text && put_settings(copier->view, path, text) ? take_pointer(&path) : NULL;
}

/* Such a file is copied whole, so a link that a sandbox has left in a project, or in a folder of
 * dotfiles, must not choose it. Links among the caller's settings and the system's are followed. */
static bool has_only_own_links(const char *path)
{
    AUTO(place_free) struct place host = {0};
    AUTO_FREE char *spelled = user_path("~/.config/git"), *config = path_parent(spelled ?: "/");
    AUTO_FREE char *home = host_realpath(getenv("HOME") ?: "/"), *settings = host_realpath(config);
    bool is_own = host_resolve(path, &host) == 0 && home;

    for (size_t i = 0; is_own && i < host.links.count; i++) {
        const char *link = host.links.items[i];
        AUTO_FREE char *folder = path_parent(link), *above = path_parent(folder);

        is_own = streq(folder, home) || path_under(getenv("HOME") ?: "/", link) ||
                 is_system_path(link) || path_under(link, "/nix/store") ||
                 (settings && path_under(link, settings) &&
                  (streq(folder, settings) || streq(above, settings)));
    }
    return is_own;
}

static void copy_text_file(struct copier *copier, struct git_setting setting, const char *path,
                           FILE *out)
{
    AUTO_FREE char *text =
        path && *path == '/' && has_only_own_links(path) ? settings_text(path) : NULL;
    AUTO_FREE char *inside = text ? put_numbered(copier, text) : NULL;

    setting.value = inside;
    if (inside)
        print_setting(&setting, out);
}

static bool is_work(const struct node *node)
{
    return node->kind == NODE_BIND && (node->origin == FROM_CWD || node->origin == FROM_GRANT ||
                                       node->origin == FROM_REPOSITORY);
}

/* The conditions inside for "gitdir:PATTERN". There are none if no folder of the view can match,
 * so that the sandbox does not learn of the caller's other identities. */
static struct strings translate_gitdir(const struct view *view, const char *condition,
                                       const char *folder)
{
    const char *written = strchr(condition, ':') + 1;
    const int kind = (int)(written - condition);
    AUTO_FREE char *pattern = after_prefix(written, "./")
                                  ? xasprintf("%s%s", folder, written + 1)
                                  : path_expand_tilde(written, getenv("HOME"));
    AUTO_FREE char *fixed = xstrndup(pattern, strcspn(pattern, "*?[\\"));
    AUTO_FREE char *real = path_has_wildcard(pattern) ? NULL : host_realpath(pattern);
    struct strings conditions = {0};
    bool can_match = *pattern != '/';

    for (const struct node *node = view->nodes; node < view->nodes + view->count; node++) {
        if (!is_work(node))
            continue;
        AUTO_FREE char *source = xasprintf("%s/", node->source);

        can_match |= strncasecmp(source, fixed, strnlen(source, strlen(fixed))) == 0;
        /* The folder has another path inside, or the pattern leads to it through a link. */
        if (real && pattern[strlen(pattern) - 1] == '/' && path_under(node->source, real) &&
            !after_prefix(node->path, pattern) && !path_has_wildcard(node->path))
            strings_push(&conditions, xasprintf("gitdir:%s/", node->path));
    }
    if (can_match)
        strings_push(&conditions, xasprintf("%.*s%s", kind, condition, pattern));
    return conditions;
}

/* Copies a file, and includes the copy under each of the conditions, or always if they are NULL.
 * The git inside decides whether one holds, since it may do so in only some repositories. */
static void copy_included(struct copier *copier, const char *path, const struct strings *conditions,
                          unsigned depth, FILE *out)
{
    AUTO_FREE char *text = NULL;
    size_t size;
    FILE *included = xopen_memstream(&text, &size);

    if (!conditions || conditions->count)
        copy_file(copier, path, depth, included);
    xclose_memstream(included);
    AUTO_FREE char *inside = put_numbered(copier, text);
    struct git_setting setting = {(char *)(conditions ? "includeIf" : "include"),
                                  .name = (char *)"path", .value = inside};

    for (size_t i = 0; inside && i < (conditions ? conditions->count : 1); i++) {
        setting.subsection = conditions ? conditions->items[i] : NULL;
        print_setting(&setting, out);
    }
}

static struct strings translate_condition(const struct view *view, const char *condition,
                                          const char *file)
{
    AUTO_FREE char *real = host_realpath(file), *folder = path_parent(real ?: file);
    struct strings conditions = {0};

    if (after_prefix(condition, "gitdir:") || after_prefix(condition, "gitdir/i:"))
        return translate_gitdir(view, condition, folder);
    strings_push(&conditions, text_without_logins(condition));
    return conditions;
}

static void copy_setting(struct copier *copier, const struct git_setting *setting, const char *file,
                         unsigned depth, FILE *out)
{
    if (is_harmless(setting)) {
        print_setting(setting, out);
        return;
    }
    AUTO_FREE char *named = path_expand_tilde(setting->value ?: "", getenv("HOME"));
    AUTO_FREE char *folder = path_parent(file), *path = path_join(folder, named);

    if (git_setting_is(setting, "http.sslcainfo") || git_setting_is(setting, "http.sslcapath"))
        strings_push(copier->locations,
                     xasprintf(GIT_CA "%zu=%s", copier->locations->count, named));
    if (git_setting_is(setting, "include.path") && !setting->subsection)
        copy_included(copier, path, NULL, depth + 1, out);
    if (git_setting_is(setting, "includeif.path") && setting->subsection) {
        AUTO(strings_free)
        struct strings conditions = translate_condition(copier->view, setting->subsection, file);

        copy_included(copier, path, &conditions, depth + 1, out);
    }
    for (size_t i = 0; i < COUNT(text_files); i++)
        if (git_setting_is(setting, text_files[i].key))
            copy_text_file(copier, *setting, named, out);
}

static void copy_file(struct copier *copier, const char *path, unsigned depth, FILE *out)
{
    AUTO(git_config_free) struct git_config config = {0};
    size_t size;
    AUTO_FREE char *text = depth <= DEEPEST_INCLUDE && copier->files_read++ < MOST_FILES
                               ? host_read_file(path, GIT_CONFIG_MOST_BYTES, &size)
                               : NULL;

    if (text)
        git_config_parse(&config, text, size);
    for (size_t i = 0; i < config.count; i++)
        copy_setting(copier, &config.items[i], path, depth, out);
}

/* Splits SECTION[.SUBSECTION].NAME in place. */
static bool parse_key(char *key, struct git_setting *setting)
{
    char *first = strchr(key, '.'), *last = strrchr(key, '.');

    if (!first)
        return false;
    *first = *last = '\0';
    *setting = (struct git_setting){key, first == last ? NULL : first + 1, .name = last + 1};
    for (char *letter = key; *letter; letter++)
        *letter = (char)tolower((unsigned char)*letter);
    for (char *letter = setting->name; *letter; letter++)
        *letter = (char)tolower((unsigned char)*letter);
    return true;
}

/* These stay variables, since they override a repository's own settings. */
static void pass_variables(struct view *view)
{
    const unsigned long count = strtoul(getenv("GIT_CONFIG_COUNT") ?: "0", NULL, 10);
    unsigned passed = 0;

    for (size_t i = 0; i < COUNT(identity_variables); i++)
        if (getenv(identity_variables[i]))
            set_variable(view, identity_variables[i], getenv(identity_variables[i]));
    for (unsigned i = 0; i < count && i < MOST_VARIABLES; i++) {
        AUTO_FREE char *key_name = xasprintf("GIT_CONFIG_KEY_%u", i);
        AUTO_FREE char *value_name = xasprintf("GIT_CONFIG_VALUE_%u", i);
        AUTO_FREE char *key = xstrdup(getenv(key_name) ?: "");
        struct git_setting setting;

        if (!parse_key(key, &setting) || !(setting.value = getenv(value_name)) ||
            !is_harmless(&setting))
            continue;
        strings_push(&view->variables, xasprintf("GIT_CONFIG_KEY_%u=%s", passed, getenv(key_name)));
        strings_push(&view->variables,
                     xasprintf("GIT_CONFIG_VALUE_%u=%s", passed++, setting.value));
    }
    if (passed)
        strings_push(&view->variables, xasprintf("GIT_CONFIG_COUNT=%u", passed));
}

/* The files that git reads, in its order. */
static struct strings list_files(void)
{
    const char *system = getenv("GIT_CONFIG_SYSTEM"), *global = getenv("GIT_CONFIG_GLOBAL");
    const char *const usual[] = {"~/.config/git/config", "~/.gitconfig"};
    AUTO_FREE char *cwd = host_cwd();
    struct strings files = {0};

    if (!matches_any("1 true yes on", getenv("GIT_CONFIG_NOSYSTEM") ?: ""))
        strings_push(&files, path_join(cwd ?: "/", system ?: "/etc/gitconfig"));
    if (global)
        strings_push(&files, path_join(cwd ?: "/", global));
    for (size_t i = 0; !global && i < COUNT(usual); i++)
        strings_push(&files, user_path(usual[i]) ?: xstrdup("/dev/null"));
    return files;
}

/* Git stops looking for its repository where another file system begins, as a copy of --cow does
 * within a granted checkout. */
static void let_git_cross_grants(struct view *view)
{
    for (const struct node *node = view->nodes + 1; node < view->nodes + view->count; node++)
        if (node->origin == FROM_GRANT && S_ISDIR(node->type) && is_work(view_parent(view, node))) {
            set_variable(view, "GIT_DISCOVERY_ACROSS_FILESYSTEM", "1");
            return;
        }
}

void show_git_settings(struct view *view, struct toolchain_request *request)
{
    /* An image's home folder is the image's own, and sbx-exec may switch to another. */
    struct copier copier = {view, &request->locations,
                            .path = request->spec->image.root ? "/etc/gitconfig" : "~/.gitconfig"};
    AUTO(strings_free) struct strings files = list_files();
    AUTO_FREE char *text = NULL;
    size_t size;
    FILE *out = xopen_memstream(&text, &size);

    for (size_t i = 0; i < COUNT(text_files); i++) {
        AUTO_FREE char *key = xstrdup(text_files[i].key);
        AUTO_FREE char *path = text_files[i].usual ? user_path(text_files[i].usual) : NULL;
        struct git_setting setting;

        if (parse_key(key, &setting))
            copy_text_file(&copier, setting, path, out);
    }
    /* Only the last is the file that git config --global edits. */
    for (size_t i = 0; i + 1 < files.count; i++)
        copy_included(&copier, files.items[i], NULL, 0, out);
    if (files.count)
        copy_file(&copier, files.items[files.count - 1], 0, out);
    xclose_memstream(out);
    if (size)
        put_settings(view, copier.path, text);
    pass_variables(view);
    let_git_cross_grants(view);
}

/* GOFLAGS as it is inside: the variable, or else the line in Go's own file. */
static char *find_go_flags(const struct view *view)
{
    const char *flags = strings_lookup(&view->variables, "GOFLAGS");
    AUTO_FREE char *path = path_expand_tilde("~/.config/go/env", view->home);
    const struct node *file = view_find(view, path);
    AUTO(strings_free)
    struct strings lines = strings_split(file && file->kind == NODE_FILE ? file->source : "", '\n');

    return xstrdup(flags ?: strings_lookup(&lines, "GOFLAGS") ?: "");
}

void adapt_to_hidden_git(struct view *view)
{
    for (const struct node *node = view->nodes; node < view->nodes + view->count; node++) {
        if (node->origin != FROM_HIDING || !streq(path_name(node->path), ".git"))
            continue;
        AUTO_FREE char *old = find_go_flags(view);
        AUTO_FREE char *flags = xasprintf("%s%s-buildvcs=false", old, *old ? " " : "");

        set_variable(view, "GOFLAGS", flags);
        return;
    }
}
