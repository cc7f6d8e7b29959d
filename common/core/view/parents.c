/* With a grant of ~/code/p, the folder ~/code exists only to lead to it. If it were a part of the
 * private home folder, a write to ../out would succeed and then be lost. */
#include "base/path.h"
#include "core/view/steps.h"

static bool is_work(const struct node *node)
{
    return node->origin == FROM_CWD || node->origin == FROM_GRANT ||
           node->origin == FROM_REPOSITORY;
}

/* Programs make their own files beside their toolchains and caches, and in the home folder and
 * its hidden folders. */
static bool must_stay_writable(const struct view *view, const char *folder)
{
    for (const struct node *node = view->nodes; node < view->nodes + view->count; node++)
        if ((node->origin == FROM_TOOLCHAIN || node->origin == FROM_CACHE) &&
            path_under(node->path, folder) && view_parent(view, node)->kind == NODE_PRIVATE)
            return true;
    return false;
}

/* The highest folder between `base` and `node` that can be made read-only, or NULL. */
static char *find_parent(const struct view *view, const struct node *base, const struct node *node)
{
    const char *rest = path_under(node->path, base->path);

    if (*rest == '.' && base->origin == FROM_SANDBOX && streq(base->path, view->home))
        return NULL;
    for (const char *end = rest; (end = strchr(end, '/')); end++) {
        AUTO_FREE char *folder = xstrndup(node->path, (size_t)(end - node->path));

        if (!must_stay_writable(view, folder))
            return take_pointer(&folder);
    }
    return NULL;
}

void close_parents(struct view *view)
{
    for (size_t i = 1; i < view->count; i++) {
        const struct node *node = &view->nodes[i], *base = view_parent(view, node);

        if (node->kind != NODE_BIND || !is_work(node) || base->kind != NODE_PRIVATE ||
            base->origin != FROM_SANDBOX)
            continue;
        AUTO_FREE char *folder = find_parent(view, base, node);

        if (folder)
            view_make(view, NODE_FOLDER, FROM_PARENT, folder, NULL);
    }
}
