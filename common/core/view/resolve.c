/* Path resolution over a view that is not mounted yet. The host counts as a view of one bind. */
#include "core/view/view.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>

#include "base/host.h"
#include "base/path.h"

enum { MAX_LINKS = 40 }; /* as in the kernel */

void place_free(struct place *place)
{
    free(place->path);
    free(place->host);
    strings_free(&place->links);
    *place = (struct place){0};
}

/* Moves `place` to `path`, taking ownership of the string, and examines what is there. */
static int step_to(const struct view *view, struct place *place, char *path)
{
    const struct node *node = view_cover(view, path);
    const char *rest = path_under(path, node->path);
    struct stat status;

    free(place->path);
    free(place->host);
    place->path = path;
    place->host = node->kind == NODE_BIND ? path_join(node->source, rest) : NULL;
    if (!*rest)
        place->type = node->type;
    else if (view_has_beneath(view, path))
        place->type = S_IFDIR;
    else if (place->host && host_lstat(place->host, &status) == 0)
        place->type = status.st_mode & S_IFMT;
    else if (!place->host || errno == ENOENT)
        place->type = 0;
    else
        return -1;
    return 0;
}

/* Steps back from the link at `place`, and returns the path that is left to follow. */
static char *enter_link(const struct view *view, struct place *place, const char *rest)
{
    AUTO_FREE char *target =
        place->host ? host_readlink(place->host) : xstrdup(view_find(view, place->path)->source);

    if (!target)
        return NULL;
    if (place->links.count == MAX_LINKS) {
        errno = ELOOP;
        return NULL;
    }
    strings_add(&place->links, place->path);
    if (step_to(view, place, *target == '/' ? xstrdup("/") : path_parent(place->path)) < 0)
        return NULL;
    return xasprintf("%s/%s", target, rest);
}

static int follow(const struct view *view, struct place *place, char *path)
{
    for (char *name; (name = strsep(&path, "/"));) {
        if (!*name || streq(name, "."))
            continue;
        if (place->type && !S_ISDIR(place->type)) {
            errno = ENOTDIR;
            return -1;
        }
        char *next = streq(name, "..") ? path_parent(place->path) : path_join(place->path, name);

        if (step_to(view, place, next) < 0)
            return -1;
        if (S_ISLNK(place->type)) {
            AUTO_FREE char *onward = enter_link(view, place, path ?: "");

            return onward ? follow(view, place, onward) : -1;
        }
    }
    return 0;
}

int view_resolve(const struct view *view, const char *path, struct place *place)
{
    AUTO_FREE char *copy = xstrdup(path);

    place_free(place);
    return step_to(view, place, xstrdup("/")) < 0 ? -1 : follow(view, place, copy);
}

int host_resolve(const char *path, struct place *place)
{
    static char root[] = "/";
    static struct node all = {.kind = NODE_BIND, .path = root, .source = root, .type = S_IFDIR};
    static const struct view host = {.nodes = &all, .count = 1};

    if (view_resolve(&host, path, place) < 0)
        return -1;
    errno = ENOENT;
    return place->type ? 0 : -1;
}

bool view_shows(const struct view *view, const char *path)
{
    AUTO(place_free) struct place inside = {0};
    AUTO(place_free) struct place outside = {0};

    if (view_resolve(view, path, &inside) < 0 || !inside.type || !inside.host)
        return false;
    return streq(inside.host, path) ||
           (host_resolve(path, &outside) == 0 && streq(inside.host, outside.path));
}

void view_mirror_links(struct view *view, const struct place *host)
{
    for (size_t i = 0; i < host->links.count; i++) {
        const char *path = host->links.items[i];
        const struct node *node = view_cover(view, path);
        AUTO_FREE char *target = host_readlink(path);
        bool ours = node->kind == NODE_FOLDER || node->kind == NODE_PRIVATE;

        if (target && ours && !streq(node->path, path) && !view_has_beneath(view, path))
            view_make(view, NODE_LINK, FROM_SYSTEM, path, target);
    }
}
