/* The patterns of --hide. glob(3) has no `**`, and does not report a folder that it cannot read. */
#include <fnmatch.h>

#include "base/file.h"
#include "base/path.h"
#include "core/view/steps.h"

static void match_in(const char *folder, char *const *parts, struct strings *matches);

/* `**` follows no link, so that the search terminates. */
static void match_entry(const char *folder, const struct dirent *entry, char *const *parts,
                        struct strings *matches)
{
    AUTO_FREE char *path = path_join(folder, entry->d_name);
    char *const *part = parts + (streq(*parts, "**") && parts[1]);
    struct stat status;

    if (fnmatch(*part, entry->d_name, 0) == 0) {
        if (part[1])
            match_in(path, part + 1, matches);
        else if (host_stat(path, &status) == 0)
            strings_add(matches, path);
        if (!part[1])
            return;
    }
    if (part != parts && entry->d_type == DT_DIR)
        match_in(path, parts, matches);
}

static void match_in(const char *folder, char *const *parts, struct strings *matches)
{
    AUTO_FREE char *inside = xasprintf("%s/.", folder);
    AUTO_CLOSEDIR DIR *listing = host_opendir(inside);

    while (streq(*parts, "**") && parts[1] && streq(parts[1], "**"))
        parts++;
    for (const struct dirent *entry; listing && (entry = host_readdir(listing, folder));)
        match_entry(folder, entry, parts, matches);
}

static bool exists(const struct view *view, const char *path, struct place *inside)
{
    struct stat status;

    if (view_resolve(view, path, inside) < 0)
        place_free(inside);
    return inside->type || host_lstat(path, &status) == 0;
}

bool expand_pattern(const struct view *view, const char *pattern, struct strings *matches)
{
    AUTO(place_free) struct place inside = {0};
    bool is_pattern = false;

    if (!path_has_wildcard(pattern))
        return false;
    if (exists(view, pattern, &inside))
        strings_add(matches, pattern);
    /* A folder's name may hold wildcards, but a sandbox can make such a folder too. So each reading
     * counts: any leading part that exists may be literal. */
    for (const char *slash = pattern; slash; slash = strchr(slash + 1, '/')) {
        AUTO_FREE char *folder = xstrndup(pattern, (size_t)(slash - pattern) ?: 1);
        AUTO(strings_free) struct strings parts = strings_split(slash + 1, '/');

        if (!exists(view, folder, &inside))
            break;
        is_pattern = path_has_wildcard(slash + 1);
        if (!path_has_wildcard(parts.items[0]))
            continue;
        match_in(folder, parts.items, matches);
        if (inside.host && !streq(inside.host, folder))
            match_in(inside.host, parts.items, matches);
    }
    return is_pattern || exists(view, pattern, &inside);
}
