#include "cmd/diff/hazard.h"

#include <fnmatch.h>
#include <stdlib.h>
#include <strings.h>

#include "base/path.h"
#include "base/strings.h"
#include "cmd/diff/content.h"
#include "cmd/diff/places.h"

/* To apply the change, an operand must name the first `length` bytes of its path. */
struct guard {
    enum hazard hazard;
    size_t length;
};

const char *hazard_name(enum hazard hazard)
{
    static const char *const names[] = {
        [HAZARD_GIT] = "git hooks and settings",
        [HAZARD_TOOL] = "what editors and other tools run on entering a folder",
        [HAZARD_LOGIN] = "start-up files of shells and sessions",
        [HAZARD_SBX] = "sbx's own folders and settings",
        [HAZARD_SOURCE] = "the removal of files that may have been moved to those",
    };

    return names[hazard];
}

/* Whether `path` is `start` or lies in it. Some file systems ignore letter case. */
static bool starts_with(const char *path, const char *start)
{
    size_t length = strlen(start);

    return strncasecmp(path, start, length) == 0 && (!path[length] || path[length] == '/');
}

/* The length of `place` if `path` is in it; of `path` if it is a link on the way there; or 0. */
static size_t reach(const char *path, const char *place, const struct change *change)
{
    if (starts_with(path, place))
        return strlen(place);
    return change->after.type == TYPE_LINK && starts_with(place, path) ? strlen(path) : 0;
}

/* Whether `sibling` exists, on the host or in the changes, beside `name`, a part of `path`. */
static bool has_sibling(const struct review *review, const char *path, const char *name,
                        const char *sibling)
{
    AUTO_FREE char *entry = xasprintf("%.*s%s", (int)(name - path), path, sibling);
    const char *inside = path_under(entry, review->folder);
    struct stat status;

    return (inside && changeset_find(&review->set, inside) != NO_CHANGE) ||
           lstat(entry, &status) == 0;
}

/* Git treats any folder with these entries as a repository, and reads its settings. */
static bool in_bare_repository(const struct review *review, const char *path, const char *name)
{
    return has_sibling(review, path, name, "HEAD") &&
           (has_sibling(review, path, name, "objects") ||
            has_sibling(review, path, name, "commondir"));
}

/* Whether `name`, relative to a git folder, is or lies in a file that can name a command. */
static bool steers_git(const char *name)
{
    static struct strings names;

    if (!names.count)
        for (const struct sensitive *row = sensitive_table(); row->pattern; row++)
            if (row->scope == IN_GIT_FOLDER)
                strings_add(&names, row->pattern);
    if (fnmatch("hooks/*.sample", name, FNM_PATHNAME) == 0)
        return false;
    for (size_t i = 0; i < names.count; i++)
        if (starts_with(name, names.items[i]))
            return true;
    return false;
}

/* The length of the prefix of `path` that makes it a git hazard, or 0. */
static size_t git_reach(const struct review *review, const char *path, const struct change *change)
{
    bool in_git = false, in_branches = false;

    if (change->after.type == TYPE_FOLDER && change->before.type == TYPE_NONE)
        return 0;
    for (const char *slash = path; slash; slash = strchr(slash + 1, '/')) {
        const char *name = slash + 1;
        /* A new HEAD may turn existing files into a repository. */
        bool makes_repository = !in_git && streq(name, "HEAD") && change->before.type == TYPE_NONE;

        if ((steers_git(name) || makes_repository) &&
            ((in_git && !in_branches) || in_bare_repository(review, path, name)))
            return (size_t)(strchrnul(name, '/') - path);
        if (starts_with(name, ".git")) {
            in_git = true;
            in_branches = starts_with(name, ".git/refs") || starts_with(name, ".git/logs");
        }
    }
    bool redirects = change->after.type == TYPE_LINK ||
                     (change->after.type == TYPE_FILE && !strcasecmp(path_name(path), ".git"));

    return in_git && redirects ? strlen(path) : 0;
}

/* Keeps the deepest guard, which an operand is least likely to have named. */
static void tighten(struct guard *guard, enum hazard hazard, size_t start, size_t length)
{
    if (length && start + length > guard->length)
        *guard = (struct guard){hazard, start + length};
}

/* Tries the table's patterns at `start`, a component of `path`. An archive may be applied anywhere,
 * so the patterns for dotfiles count in every folder. */
static void tighten_by_table(struct guard *guard, const struct review *review, const char *path,
                             const char *start, const struct change *change)
{
    AUTO_FREE char *name = xstrndup(start, strcspn(start, "/"));

    if (!*name || !is_sensitive_name(name))
        return;
    AUTO_FREE char *folder = xstrndup(path, (size_t)(start - 1 - path));

    if (is_among_dependencies(folder, review->folder))
        return;
    for (const struct sensitive *row = sensitive_table(); row->pattern; row++) {
        const char *rest =
            is_autorun(row) && row->scope < IN_HOME ? sensitive_match(row, name) : NULL;
        AUTO_FREE char *place = rest ? xasprintf("%s%s", name, rest) : NULL;

        if (place)
            tighten(guard, hazard_of(row), (size_t)(start - path), reach(start, place, change));
    }
}

static struct guard find_guard(const struct review *review, const struct places *places,
                               const struct change *change)
{
    AUTO_FREE char *path = path_join(review->folder, change->path);
    struct guard guard = {0};

    tighten(&guard, HAZARD_GIT, 0, git_reach(review, path, change));
    for (size_t i = 0; i < places->count; i++)
        tighten(&guard, places->items[i].hazard, 0, reach(path, places->items[i].path, change));
    for (const char *slash = path; *slash; slash = strchrnul(slash + 1, '/'))
        tighten_by_table(&guard, review, path, slash + 1, change);
    size_t folder_length = strlen(path) - strlen(change->path);

    guard.length = guard.length > folder_length ? guard.length - folder_length : 0;
    return guard;
}

enum hazard *hazards_find(const struct review *review)
{
    AUTO(places_free) struct places places = places_find(review->folder);
    enum hazard *held = xcalloc(review->set.count, sizeof(*held));

    for (size_t i = 0; i < review->set.count; i++) {
        const struct change *change = &review->set.items[i];

        if (change->chosen && change->after.type != TYPE_NONE) {
            struct guard guard = find_guard(review, &places, change);

            held[i] = change_is_named(change, guard.length) ? HAZARD_NONE : guard.hazard;
        }
    }
    return held;
}

/* A key to recognise a moved file by its content. The slash sets it apart from a name. */
static char *content_key(const struct file_info *file)
{
    return xasprintf("/%s", file->hashed && file->size ? digest_format(&file->digest).text : "");
}

static int compare_keys(const void *key, const void *item)
{
    return strcmp(key, *(char *const *)item);
}

static bool has_key(const struct strings *keys, const char *key)
{
    return keys->count &&
           bsearch(key, keys->items, keys->count, sizeof(*keys->items), compare_keys);
}

static struct strings list_held_keys(struct review *review, const enum hazard *held)
{
    struct strings keys = {0};

    for (size_t i = 0; i < review->set.count; i++) {
        struct change *change = &review->set.items[i];

        if (!held[i] || change->after.type == TYPE_FOLDER)
            continue;
        strings_add(&keys, path_name(change->path));
        if (change->after.size && content_hash(review, change) == 0)
            strings_push(&keys, content_key(&change->after));
    }
    strings_sort(&keys);
    return keys;
}

static void hold_back_sources(struct review *review, enum hazard *held)
{
    AUTO(strings_free) struct strings keys = list_held_keys(review, held);
    AUTO(places_free)
    struct places places = keys.count ? places_find(review->folder) : (struct places){0};

    for (size_t i = 0; keys.count && i < review->set.count; i++) {
        struct change *change = &review->set.items[i];
        AUTO_FREE char *content = content_key(&change->before);
        /* To ask whether the old file's path is a hazard, treat it as an addition. */
        const struct change reversed = {change->path, .after = change->before};

        if (!change->chosen || change->before.type == TYPE_NONE ||
            change->before.type == TYPE_FOLDER || change_is_named(change, strlen(change->path)))
            continue;
        if (has_key(&keys, content) ||
            (change->after.type == TYPE_NONE && has_key(&keys, path_name(change->path)) &&
             find_guard(review, &places, &reversed).hazard)) {
            held[i] = HAZARD_SOURCE;
            change->chosen = false;
        }
    }
}

enum hazard *hazards_hold_back(struct review *review)
{
    enum hazard *held = hazards_find(review);
    const char *held_path = NULL;

    for (size_t i = 0; i < review->set.count; i++) {
        struct change *change = &review->set.items[i];
        bool beneath = held_path && path_under(change->path, held_path);

        if (held[i] || beneath)
            change->chosen = false;
        if (held[i] && !beneath && change->before.type != change->after.type)
            held_path = change->path;
    }
    hold_back_sources(review, held);
    return held;
}
