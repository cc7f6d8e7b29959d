#include "cmd/diff/places.h"

#include <fcntl.h>
#include <stdlib.h>

#include "base/file.h"
#include "base/path.h"
#include "base/strings.h"
#include "sensitive/git-config.h"
#include "state/cache.h"
#include "state/record.h"

enum { MOST_LINKS = 40 };

enum hazard hazard_of(const struct sensitive *row)
{
    static const enum hazard hazards[] = {[AUTORUN_GIT] = HAZARD_GIT,
                                          [AUTORUN_TOOL] = HAZARD_TOOL,
                                          [AUTORUN_LOGIN] = HAZARD_LOGIN,
                                          [AUTORUN_SBX] = HAZARD_SBX};

    return is_autorun(row) ? hazards[row->kind] : HAZARD_NONE;
}

static void push(struct places *places, const char *path, enum hazard hazard)
{
    places->items = array_grow(places->items, places->count, sizeof(*places->items));
    places->items[places->count++] = (struct protected_place){xstrdup(path), hazard};
}

/* Like realpath(), but the end need not exist. Adds each link on the way to `places`, since
 * changing a link changes where the path leads. */
static char *follow(struct places *places, const char *path, enum hazard hazard, unsigned *links)
{
    if (streq(path, "/"))
        return xstrdup(path);
    AUTO_FREE char *parent = path_parent(path);
    AUTO_FREE char *folder = follow(places, parent, hazard, links);

    if (streq(path_name(path), ".."))
        return path_parent(folder);
    AUTO_FREE char *here = path_join(folder, path_name(path));
    AUTO_FREE char *target = *links < MOST_LINKS ? read_link(AT_FDCWD, here) : NULL;

    if (!target)
        return take_pointer(&here);
    AUTO_FREE char *next = path_join(folder, target);

    ++*links;
    push(places, here, hazard);
    return follow(places, next, hazard, links);
}

/* Adds the resolved path. With `if_moved`, does so only if a link was followed. */
static void add(struct places *places, const char *folder, const char *path, enum hazard hazard,
                bool if_moved)
{
    unsigned links = 0;
    AUTO_FREE char *joined = path_join(folder, path);
    AUTO_FREE char *real = follow(places, joined, hazard, &links);

    if (links || !if_moved)
        push(places, real, hazard);
}

static void add_linked_hooks(struct places *places, const char *folder, const char *path)
{
    AUTO_FREE char *hooks = path_join(folder, path);
    AUTO_CLOSEDIR DIR *listing = opendir(hooks);

    for (const struct dirent *entry; listing && (entry = next_entry(listing));)
        if (entry->d_type == DT_LNK)
            add(places, hooks, entry->d_name, HAZARD_GIT, true);
}

/* Parses the settings itself, since running git would mean trusting the repository. */
static void add_git_settings(struct places *places, const char *folder)
{
    AUTO_FREE char *config = path_join(folder, ".git/config");
    AUTO(strings_free) struct strings files = git_config_files(config);

    for (size_t i = 0; i < files.count; i++) {
        AUTO(strings_free)
        struct strings hooks = git_config_paths(files.items[i], "core.hookspath", folder);

        add(places, "/", files.items[i], HAZARD_GIT, i == 0);
        for (size_t j = 0; j < hooks.count; j++) {
            add(places, "/", hooks.items[j], HAZARD_GIT, false);
            add_linked_hooks(places, "/", hooks.items[j]);
        }
    }
}

static void add_own_folders(struct places *places)
{
    struct error ignored;
    AUTO_FREE char *cache = cache_path(), *store = store_path();
    struct state *state = state_open(&ignored);

    if (cache)
        add(places, "/", cache, HAZARD_SBX, false);
    if (store)
        add(places, "/", store, HAZARD_SBX, false);
    if (state)
        add(places, "/", state_path(state), HAZARD_SBX, false);
    state_close(state);
}

struct places places_find(const char *folder)
{
    const char *home = getenv("HOME");
    struct places places = {0};

    for (const struct sensitive *row = sensitive_table(); row->pattern; row++) {
        if (!is_autorun(row) || row->scope == IN_GIT_FOLDER || strchr(row->pattern, '*'))
            continue;
        if (row->scope != IN_HOME)
            add(&places, folder, row->pattern, hazard_of(row), true);
        /* A link in the home folder may lead into a folder of dotfiles. */
        if (home && *home == '/')
            add(&places, home, row->pattern, hazard_of(row), row->scope != IN_HOME);
    }
    add(&places, folder, ".git/hooks", HAZARD_GIT, true);
    add_linked_hooks(&places, folder, ".git/hooks");
    add_git_settings(&places, folder);
    add_own_folders(&places);
    return places;
}

void places_free(struct places *places)
{
    for (size_t i = 0; i < places->count; i++)
        free((char *)places->items[i].path);
    free(places->items);
}
