#include "changes/review.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/openat2.h>
#include <stdlib.h>

#include "base/file.h"
#include "base/path.h"
#include "base/strings.h"

int review_open_folder(struct review *review, const char *folder, struct error *error)
{
    review->folder = folder ? realpath(folder, NULL) : xstrdup(review->set.folder);
    /* The recorded path had no links, so one that has come since leads somewhere else. */
    if (review->folder)
        review->root =
            open_resolved(AT_FDCWD, review->folder, O_RDONLY | O_DIRECTORY, RESOLVE_NO_SYMLINKS);
    if (review->root >= 0)
        return 0;
    if (!folder && errno == ELOOP)
        fail(error, "the folder '%s' now lies behind a link", review->folder);
    else
        fail_errno(error, "cannot open the folder '%s'", folder ?: review->folder);
    return folder ? -1 : error_remedy(error, "name the folder with -C");
}

static size_t choose_beneath(struct changeset *set, const char *path, size_t named)
{
    size_t first = changeset_seek(set, path), i = first;

    for (; i < set->count && (!*path || path_under(set->items[i].path, path)); i++) {
        set->items[i].chosen = true;
        if (set->items[i].named < named)
            set->items[i].named = named;
    }
    return i - first;
}

int review_choose(struct review *review, const char *operand, struct error *error)
{
    const char *folder = review->folder ?: review->set.folder;

    if (!operand) {
        choose_beneath(&review->set, "", 0);
        return 0;
    }
    AUTO_FREE char *absolute = path_join(folder, operand);
    const char *path = *operand ? path_under(absolute, folder) : NULL;

    if (!path || (!choose_beneath(&review->set, path, strlen(path) + 1) && *path))
        return fail(error, "'%s' matches no change in '%s'", operand, folder);
    return 0;
}

void review_choose_folders(struct review *review)
{
    for (size_t i = review->set.count; i-- > 0;) {
        const struct change *change = &review->set.items[i];

        if (!change->chosen || change->after.type == NODE_NONE || change->above == NO_CHANGE)
            continue;
        struct change *above = &review->set.items[change->above];

        if (above->before.type == NODE_FOLDER)
            continue;
        above->chosen = true;
        if (above->named < change->named)
            above->named = change->named;
    }
}

bool change_is_named(const struct change *change, size_t length)
{
    return change->named > length;
}

static bool may_be(const struct node *seen, const struct node *file)
{
    return seen->type == NODE_FILE && file->type == NODE_FILE && seen->size == file->size;
}

int review_look(const struct review *review, const struct change *change, struct sighting *sighting,
                struct error *error)
{
    const char *name = path_name(change->path);

    *sighting = (struct sighting){.parent = open_parent(review->root, change->path)};
    sighting->parent_errno = sighting->parent < 0 ? errno : 0;
    if ((sighting->parent < 0 && errno != ENOENT && errno != ENOTDIR && errno != ELOOP) ||
        node_inspect(&sighting->node, &sighting->status, sighting->parent, name) < 0)
        return fail_errno(error, "cannot look at '%s'", change->path);
    if ((may_be(&sighting->node, &change->before) || may_be(&sighting->node, &change->after)) &&
        node_hash(&sighting->node, sighting->parent, name) < 0 && errno != EACCES)
        return fail_errno(error, "cannot read '%s'", change->path);
    return 0;
}

void sighting_free(struct sighting *sighting)
{
    node_free(&sighting->node);
    close_fd(&sighting->parent);
}

void review_free(struct review *review)
{
    changeset_free(&review->set);
    close_fd(&review->spool);
    close_fd(&review->root);
    free(take_pointer(&review->folder));
}
