/* Where the caller's tools keep their files, on the host and in the view. */
#include <glob.h>
#include <stdlib.h>

#include "base/path.h"
#include "toolchain/steps.h"

/* A guest gets a private file in one frame. */
enum { LARGEST_PRIVATE_FILE = 128 << 10 };

char *user_path(const char *spelled)
{
    static const char *const moved[][2] = {{"~/.cache/", "XDG_CACHE_HOME"},
                                           {"~/.config/", "XDG_CONFIG_HOME"},
                                           {"~/.local/share/", "XDG_DATA_HOME"}};
    const char *home = getenv("HOME");

    for (size_t i = 0; i < COUNT(moved); i++) {
        const char *rest = after_prefix(spelled, moved[i][0]), *base = getenv(moved[i][1]);

        if (rest && base && *base == '/')
            return path_join(base, rest);
    }
    return !path_has_tilde(spelled) || (home && *home == '/') ? path_expand_tilde(spelled, home)
                                                              : NULL;
}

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

struct strings find_within(const char *root, const char *pattern)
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

bool has_marker(const char *root, const char *pattern)
{
    AUTO(strings_free) struct strings found = find_within(root, pattern);

    return found.count > 0;
}

void set_variable(struct view *view, const char *name, const char *value)
{
    AUTO_FREE char *entry = xasprintf("%s=%s", name, value);

    strings_set(&view->variables, entry);
}

bool put_settings(struct view *view, const char *path, const char *text)
{
    AUTO_FREE char *spelled = path_expand_tilde(path, view->home);
    AUTO(place_free) struct place inside = {0};

    if (view_resolve(view, spelled, &inside) < 0)
        return false;
    const struct node *cover = view_cover(view, inside.path);
    const bool is_ours = cover->kind == NODE_FILE && cover->origin == FROM_TOOLCHAIN;
    AUTO_FREE char *whole = xasprintf("%s%s", is_ours ? cover->source : "", text);

    if (!is_ours && (inside.type || (cover->origin != FROM_SANDBOX && cover->origin != FROM_IMAGE)))
        return false;
    view_put(view,
             (struct node){.kind = NODE_FILE,
                           .origin = FROM_TOOLCHAIN,
                           .path = inside.path,
                           .source = whole,
                           .type = S_IFREG,
                           .writable = (is_ours ? cover->writable : cover->kind == NODE_PRIVATE) &&
                                       strlen(whole) <= LARGEST_PRIVATE_FILE});
    return true;
}
