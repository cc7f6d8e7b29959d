#include "changes/places.h"

#include <fcntl.h>
#include <stdlib.h>

#include "base/file.h"
#include "base/path.h"
#include "base/strings.h"
#include "state/cache.h"
#include "state/record.h"

enum { MOST_LINKS = 40, MOST_GIT_CONFIG = 1 << 20 };

const struct place known_places[] = {
    {".config/git", HAZARD_GIT},
    {".gitconfig", HAZARD_GIT},
    {".githooks", HAZARD_GIT},
    {".husky", HAZARD_GIT},
    {".pre-commit-config.yaml", HAZARD_GIT},

    {".cargo/config", HAZARD_TOOL},
    {".cargo/config.toml", HAZARD_TOOL},
    {".claude/settings.json", HAZARD_TOOL},
    {".claude/settings.local.json", HAZARD_TOOL},
    {".config/direnv", HAZARD_TOOL},
    {".config/nvim", HAZARD_TOOL},
    {".cursor/mcp.json", HAZARD_TOOL},
    {".devcontainer", HAZARD_TOOL},
    {".devcontainer.json", HAZARD_TOOL},
    {".dir-locals.el", HAZARD_TOOL},
    {".emacs", HAZARD_TOOL},
    {".emacs.d", HAZARD_TOOL},
    {".envrc", HAZARD_TOOL},
    {".exrc", HAZARD_TOOL},
    {".gdbinit", HAZARD_TOOL},
    {".hg/hgrc", HAZARD_TOOL},
    {".idea", HAZARD_TOOL},
    {".mcp.json", HAZARD_TOOL},
    {".mise.toml", HAZARD_TOOL},
    {".nvim.lua", HAZARD_TOOL},
    {".nvimrc", HAZARD_TOOL},
    {".vim", HAZARD_TOOL},
    {".vimrc", HAZARD_TOOL},
    {".vscode/launch.json", HAZARD_TOOL},
    {".vscode/mcp.json", HAZARD_TOOL},
    {".vscode/settings.json", HAZARD_TOOL},
    {".vscode/tasks.json", HAZARD_TOOL},

    {".bash_aliases", HAZARD_LOGIN},
    {".bash_login", HAZARD_LOGIN},
    {".bash_logout", HAZARD_LOGIN},
    {".bash_profile", HAZARD_LOGIN},
    {".bashrc", HAZARD_LOGIN},
    {".bashrc.d", HAZARD_LOGIN},
    {".config/autostart", HAZARD_LOGIN},
    {".config/environment.d", HAZARD_LOGIN},
    {".config/fish", HAZARD_LOGIN},
    {".config/systemd", HAZARD_LOGIN},
    {".cshrc", HAZARD_LOGIN},
    {".kshrc", HAZARD_LOGIN},
    {".local/share/systemd", HAZARD_LOGIN},
    {".login", HAZARD_LOGIN},
    {".pam_environment", HAZARD_LOGIN},
    {".profile", HAZARD_LOGIN},
    {".ssh", HAZARD_LOGIN},
    {".tcshrc", HAZARD_LOGIN},
    {".xinitrc", HAZARD_LOGIN},
    {".xprofile", HAZARD_LOGIN},
    {".xsession", HAZARD_LOGIN},
    {".xsessionrc", HAZARD_LOGIN},
    {".zlogin", HAZARD_LOGIN},
    {".zlogout", HAZARD_LOGIN},
    {".zprofile", HAZARD_LOGIN},
    {".zshenv", HAZARD_LOGIN},
    {".zshrc", HAZARD_LOGIN},

    {".cache/sbx", HAZARD_SBX},
    {".local/state/sbx", HAZARD_SBX},
    {0},
};

static void push(struct places *places, const char *path, enum hazard hazard)
{
    places->items = array_grow(places->items, places->count, sizeof(*places->items));
    places->items[places->count++] = (struct place){xstrdup(path), hazard};
}

/* Like realpath(), but the end need not exist. Each link on the way becomes a place, since to
 * change it is to change where the path leads. */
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

/* With `if_moved`, only if a link makes `path` lead elsewhere. */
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

/* Reads core.hooksPath as git itself writes it. Asking git would mean trusting the repository. */
static void add_hooks_path(struct places *places, const char *folder)
{
    AUTO_FREE char *path = path_join(folder, ".git/config");
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    AUTO_FREE char *text = fd < 0 ? NULL : read_all(fd, MOST_GIT_CONFIG, NULL);

    for (char *rest = text, *line; (line = strsep(&rest, "\n"));) {
        char *key = line + strspn(line, " \t"), *equals = strchr(key, '=');

        if (!equals || strncasecmp(key, "hooksPath", strlen("hooksPath")) != 0)
            continue;
        char *value = equals + 1 + strspn(equals + 1, " \t\"");

        value[strcspn(value, "\"\r")] = '\0';
        if (!*value || strlen(value) >= PATH_MAX)
            continue;
        add(places, folder, value, HAZARD_GIT, false);
        add_linked_hooks(places, folder, value);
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
    struct places places = {0};

    for (const struct place *known = known_places; known->path; known++)
        add(&places, folder, known->path, known->hazard, true);
    add(&places, folder, ".git/config", HAZARD_GIT, true);
    add(&places, folder, ".git/hooks", HAZARD_GIT, true);
    add_linked_hooks(&places, folder, ".git/hooks");
    add_hooks_path(&places, folder);
    add_own_folders(&places);
    return places;
}

void places_free(struct places *places)
{
    for (size_t i = 0; i < places->count; i++)
        free((char *)places->items[i].path);
    free(places->items);
}
