#include "core/view/view.h"

#include <stdlib.h>
#include <sys/param.h>

#include "base/memory.h"
#include "base/path.h"

mode_t private_mode(const struct node *node)
{
    bool shared = node->origin != FROM_SANDBOX || streq(path_name(node->path), "tmp") ||
                  streq(node->path, "/dev/shm");

    return shared ? 01777 : 0700;
}

uint64_t private_inodes(uint64_t disk)
{
    enum { BYTES_PER_INODE = 4096, FEWEST_INODES = 4096 };

    return disk ? MAX(disk / BYTES_PER_INODE, FEWEST_INODES) : 0;
}

/* The index of the first node that does not sort before `path`. */
static size_t position(const struct view *view, const char *path)
{
    size_t low = 0, high = view->count;

    while (low < high) {
        size_t middle = low + (high - low) / 2;

        if (strcmp(view->nodes[middle].path, path) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

const struct node *view_find(const struct view *view, const char *path)
{
    size_t at = position(view, path);

    return at < view->count && streq(view->nodes[at].path, path) ? &view->nodes[at] : NULL;
}

const struct node *view_cover(const struct view *view, const char *path)
{
    AUTO_FREE char *prefix = xstrdup(path);

    for (char *end = strchr(prefix, '\0'); end && end > prefix; end = strrchr(prefix, '/')) {
        *end = '\0';
        const struct node *node = view_find(view, prefix);

        if (node)
            return node;
    }
    return &view->nodes[0];
}

const struct node *view_parent(const struct view *view, const struct node *node)
{
    AUTO_FREE char *parent = path_parent(node->path);

    return view_cover(view, parent);
}

bool view_has_copies(const struct view *view)
{
    for (size_t i = 0; i < view->count; i++)
        if (view->nodes[i].copied)
            return true;
    return false;
}

bool view_has_image(const struct view *view)
{
    for (size_t i = 0; i < view->count; i++)
        if (view->nodes[i].copied && view->nodes[i].origin == FROM_IMAGE)
            return true;
    return false;
}

bool view_has_cow(const struct view *view)
{
    for (size_t i = 0; i < view->count; i++)
        if (node_is_cow(&view->nodes[i]))
            return true;
    return false;
}

bool view_has_beneath(const struct view *view, const char *path)
{
    AUTO_FREE char *prefix = xasprintf("%s/", path);
    size_t at = position(view, prefix);

    return at < view->count && after_prefix(view->nodes[at].path, prefix);
}

void view_remove(struct view *view, size_t index)
{
    struct node *node = &view->nodes[index];

    free(node->path);
    free(node->source);
    memmove(node, node + 1, (--view->count - index) * sizeof(*node));
}

void view_put(struct view *view, struct node node)
{
    size_t at = position(view, node.path);

    /* Copied first: the strings may be those of the node that is replaced. */
    node.path = xstrdup(node.path);
    if (node.size)
        node.source = memcpy(xrealloc(NULL, node.size, 1), node.source, node.size);
    else if (node.source)
        node.source = xstrdup(node.source);
    if (at < view->count && streq(view->nodes[at].path, node.path))
        view_remove(view, at);
    view->nodes = array_grow(view->nodes, view->count, sizeof(node));
    memmove(view->nodes + at + 1, view->nodes + at, (view->count++ - at) * sizeof(node));
    view->nodes[at] = node;
}

void view_make(struct view *view, enum node_kind kind, enum node_origin origin, const char *path,
               const char *source)
{
    struct node node = {.kind = kind, .origin = origin, .writable = kind == NODE_PRIVATE};

    node.path = (char *)path;
    node.source = (char *)source;
    node.type = kind == NODE_FILE ? S_IFREG : kind == NODE_LINK ? S_IFLNK : S_IFDIR;
    view_put(view, node);
}

void view_put_part(struct view *view, struct node whole, const char *rest, mode_t type)
{
    AUTO_FREE char *path = path_join(whole.path, rest);
    AUTO_FREE char *source = path_join(whole.source, rest);

    whole.path = path;
    whole.source = source;
    whole.type = type;
    view_put(view, whole);
}

void view_free(struct view *view)
{
    while (view->count)
        view_remove(view, view->count - 1);
    free(view->nodes);
    free(view->home);
    free(view->start);
    strings_free(&view->variables);
    strings_free(&view->excluded);
    *view = (struct view){0};
}
