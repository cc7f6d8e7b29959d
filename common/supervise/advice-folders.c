/* One folder in place of many of its files. A folder is advised if it is a package or one program's
 * own, or if most of what it holds was asked for. */
#include <stdlib.h>

#include "base/file.h"
#include "base/host.h"
#include "base/path.h"
#include "core/view/plan.h"
#include "policy/types.h"
#include "sensitive/table.h"
#include "supervise/advice.h"

enum {
    FOLDER_FROM = 3,         /* denied entries of any folder */
    PROGRAM_FOLDER_FROM = 2, /* denied files of a program's own folder */
    SUBFOLDER_WEIGHT = 4,    /* in files: a subfolder that nothing asked for may hold anything */
};

/* Each entry of these is a package. */
static const char *const package_holders[] = {"/node_modules/", "/site-packages/",
                                              "/dist-packages/"};

/* Files in these have nothing to do with each other. */
static const char *const mixed_folders[] = {"Desktop", "Documents", "Downloads", "Pictures", "tmp"};

static bool may_advise(const char *folder)
{
    for (size_t i = 0; i < COUNT(mixed_folders); i++)
        if (streq(path_name(folder), mixed_folders[i]))
            return false;
    return strchr(folder + 1, '/') && !is_too_wide(folder) && !is_named_like_secret(folder) &&
           !has_system_secret(folder);
}

static size_t count_beneath(const struct strings *paths, const char *folder)
{
    size_t count = 0;

    for (size_t i = 0; i < paths->count; i++)
        count += path_under(paths->items[i], folder) != NULL;
    return count;
}

/* The shallowest of `paths` that is or holds `path`, or NULL. */
static const char *widest_around(const struct strings *paths, const char *path)
{
    const char *widest = NULL;

    for (size_t i = 0; i < paths->count; i++)
        if (path_under(widest ?: path, paths->items[i]))
            widest = paths->items[i];
    return widest;
}

static void add_once(struct strings *paths, const char *path)
{
    if (!strings_contain(paths, path))
        strings_add(paths, path);
}

/* Sets `holder` to the length of the path of the folder that holds the package. */
static char *package_of(const char *path, size_t *holder)
{
    for (size_t i = 0; i < COUNT(package_holders); i++) {
        const char *found = strstr(path, package_holders[i]);
        const char *name = found ? found + strlen(package_holders[i]) : NULL;

        if (!name)
            continue;
        const char *end = strchrnul(name, '/');

        *holder = (size_t)(name - 1 - path);
        /* npm's @scope/name */
        if (*name == '@' && *end)
            end = strchrnul(end + 1, '/');
        return xstrndup(path, (size_t)(end - path));
    }
    return NULL;
}

static void add_packages(const struct strings *denied, struct strings *chosen)
{
    AUTO(strings_free) struct strings packages = {0};

    for (size_t i = 0; i < denied->count; i++) {
        size_t length;
        AUTO_FREE char *package = package_of(denied->items[i], &length);

        if (!package || !may_advise(package) || strings_contain(&packages, package))
            continue;
        AUTO_FREE char *holder = xstrndup(package, length);

        strings_add(&packages, package);
        add_once(chosen, count_beneath(&packages, holder) >= FOLDER_FROM && may_advise(holder)
                             ? holder
                             : package);
    }
}

/* The nearest folder above `path` that a package manager fills, or NULL. */
static char *dependencies_of(const char *path)
{
    AUTO_FREE char *folder = path_parent(path);

    if (streq(folder, "/"))
        return NULL;
    return is_dependency_folder(folder) && !is_too_wide(folder) ? take_pointer(&folder)
                                                                : dependencies_of(folder);
}

static void add_program_folders(const struct strings *denied, struct strings *chosen)
{
    for (size_t i = 0; i < denied->count; i++) {
        const char *path = denied->items[i];
        size_t length;
        AUTO_FREE char *package = package_of(path, &length);
        AUTO_FREE char *folder = package ? NULL : dependencies_of(path) ?: program_folder_of(path);

        if (folder && count_beneath(denied, folder) >= PROGRAM_FOLDER_FROM &&
            !strings_contain(chosen, folder) && may_advise(folder))
            strings_add(chosen, folder);
    }
}

/* What was asked for in one folder. */
struct demand {
    struct strings names;    /* the entries that were denied, or most of whose contents were */
    struct strings suffixes; /* of the denied files, such as ".csv" or "" */
};

static void demand_free(struct demand *demand)
{
    strings_free(&demand->names);
    strings_free(&demand->suffixes);
}

static const char *suffix_of(const char *name)
{
    return strrchr(name, '.') ?: "";
}

/* A program reads the files of a data set one by one, so those with the same suffix count too. */
static bool is_mostly_wanted(const char *folder, const struct demand *demand)
{
    AUTO_CLOSEDIR DIR *listing = host_opendir(folder);
    size_t wanted = 0, other = 0;

    for (const struct dirent *entry; listing && (entry = host_readdir(listing, folder));) {
        const bool is_subfolder = entry->d_type == DT_DIR;

        if (strings_search(&demand->names, entry->d_name) ||
            (!is_subfolder && strings_contain(&demand->suffixes, suffix_of(entry->d_name))))
            wanted++;
        else if (!streq(entry->d_name, "__pycache__"))
            other += is_subfolder ? SUBFOLDER_WEIGHT : 1;
    }
    return wanted && wanted >= other;
}

/* `paths` are sorted, and all beneath `folder`. Returns whether most of the folder is wanted. */
static bool add_wanted_folders(const char *folder, char *const *paths, size_t count,
                               bool counts_alike, struct strings *chosen)
{
    AUTO(demand_free) struct demand demand = {0};

    for (size_t first = 0, end; first < count; first = end) {
        const char *rest = path_under(paths[first], folder);
        AUTO_FREE char *name = xstrndup(rest, strcspn(rest, "/"));
        AUTO_FREE char *entry = path_join(folder, name);
        const bool is_denied = streq(rest, name);

        for (end = first + 1; !is_denied && end < count && path_under(paths[end], entry);)
            end++;
        if (is_denied && counts_alike)
            add_once(&demand.suffixes, suffix_of(name));
        if (is_denied ||
            add_wanted_folders(entry, paths + first, end - first, counts_alike, chosen))
            add_once(&demand.names, name);
    }
    strings_sort(&demand.names);
    if (!demand.names.count || !may_advise(folder) || !is_mostly_wanted(folder, &demand))
        return false;
    if (demand.names.count >= FOLDER_FROM)
        add_once(chosen, folder);
    return true;
}

/* The denied paths, and the folders to advise for them. Write access is widened less readily. */
static struct strings choose(const struct denials *denials, bool is_writable)
{
    AUTO(strings_free) struct strings denied = {0};
    struct strings chosen = {0};

    for (const struct denial *each = denials->items; each < denials->items + denials->count; each++)
        if (each->path && each->is_writable == is_writable) {
            add_once(&denied, each->path);
            add_once(&chosen, each->path);
        }
    strings_sort(&denied);
    add_wanted_folders("/", denied.items, denied.count, !is_writable, &chosen);
    if (!is_writable) {
        add_packages(&denied, &chosen);
        add_program_folders(&denied, &chosen);
    }
    return chosen;
}

void advise_folders(struct denials *denials, const struct policy *policy)
{
    /* A folder would then show the secrets that nothing asked for. */
    if (policy->show_secrets)
        return;
    AUTO(strings_free) struct strings readable = choose(denials, false);
    AUTO(strings_free) struct strings writable = choose(denials, true);

    for (struct denial *each = denials->items; each < denials->items + denials->count; each++) {
        /* Beneath a writable folder, an autorun file is writable only by name. */
        if (!each->path || (each->is_writable && is_sensitive_name(path_name(each->path))))
            continue;
        /* The deepest grant wins, so a read-only one must not lie within a writable one. */
        const char *to_write = widest_around(&writable, each->path);

        free(each->grant);
        each->grant = to_write ? path_option("--rw", to_write)
                               : path_option("--ro", widest_around(&readable, each->path));
    }
}
