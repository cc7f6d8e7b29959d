#include "changes/change.h"

#include <stdlib.h>

#include "base/path.h"
#include "base/strings.h"

enum change_op change_op(const struct change *change)
{
    if (change->after.type == TYPE_NONE)
        return CHANGE_DELETED;
    return change->before.type == TYPE_NONE ? CHANGE_ADDED : CHANGE_MODIFIED;
}

const struct file_info *change_subject(const struct change *change)
{
    return change->after.type == TYPE_NONE ? &change->before : &change->after;
}

char *change_label(const struct change *change)
{
    return xasprintf("%s%s", change->path, change_subject(change)->type == TYPE_FOLDER ? "/" : "");
}

const char *path_in_layer(const struct changeset *set, const struct change *change,
                          const char *source)
{
    const char *prefix = path_under(source, set->folder);

    return change->path + strlen(prefix) + (*prefix != '\0');
}

void change_free(struct change *change)
{
    free(take_pointer(&change->path));
    file_info_free(&change->before);
    file_info_free(&change->after);
    extents_free(&change->extents);
}

size_t git_folder_length(const char *path)
{
    AUTO_FREE char *framed = xasprintf("/%s/", path);
    const char *git = strcasestr(framed, "/.git/");

    return git ? (size_t)(git - framed) + strlen(".git") : 0;
}

static int rank(char byte)
{
    return byte == '/' ? 1 : 2 * (unsigned char)byte;
}

int path_order(const char *one, const char *other)
{
    while (*one && *one == *other)
        one++, other++;
    return rank(*one) - rank(*other);
}

const char *changeset_admit(struct changeset *set, const struct change *change)
{
    size_t above = set->count ? set->count - 1 : NO_CHANGE;

    if (above != NO_CHANGE && path_order(set->items[above].path, change->path) >= 0)
        return "it is listed twice, or out of order";
    while (above != NO_CHANGE && !path_under(change->path, set->items[above].path))
        above = set->items[above].above;
    if (above != NO_CHANGE &&
        ((change->after.type != TYPE_NONE && set->items[above].after.type != TYPE_FOLDER) ||
         (change->before.type != TYPE_NONE && set->items[above].before.type != TYPE_FOLDER)))
        return "it lies beneath something that is no folder";
    set->items = array_grow(set->items, set->count, sizeof(*set->items));
    set->items[set->count] = *change;
    set->items[set->count++].above = above;
    return NULL;
}

size_t changeset_seek(const struct changeset *set, const char *path)
{
    size_t low = 0, high = set->count;

    while (low < high) {
        size_t middle = low + (high - low) / 2;

        if (path_order(set->items[middle].path, path) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

size_t changeset_find(const struct changeset *set, const char *path)
{
    size_t index = changeset_seek(set, path);

    return index < set->count && streq(set->items[index].path, path) ? index : NO_CHANGE;
}

void changeset_add_hiding(struct changeset *set, struct hiding hiding)
{
    set->hidings = array_grow(set->hidings, set->hiding_count, sizeof(hiding));
    set->hidings[set->hiding_count++] = hiding;
}

const struct strings *changeset_hidden(const struct changeset *set, const char *path)
{
    static const struct strings none;

    for (size_t i = 0; i < set->hiding_count; i++)
        if (streq(set->hidings[i].index, path))
            return &set->hidings[i].paths;
    return &none;
}

void changeset_omit(struct changeset *set, const char *path, const char *reason)
{
    set->omitted++;
    if (set->omission_count == MOST_OMISSIONS_KEPT)
        return;
    set->omissions = array_grow(set->omissions, set->omission_count, sizeof(*set->omissions));
    set->omissions[set->omission_count++] = (struct omission){xstrdup(path), xstrdup(reason)};
}

void changeset_free(struct changeset *set)
{
    for (size_t i = 0; i < set->count; i++)
        change_free(&set->items[i]);
    for (size_t i = 0; i < set->omission_count; i++) {
        free(set->omissions[i].path);
        free(set->omissions[i].reason);
    }
    for (size_t i = 0; i < set->hiding_count; i++) {
        free(set->hidings[i].index);
        strings_free(&set->hidings[i].paths);
    }
    free(set->hidings);
    free(set->items);
    free(set->omissions);
    free(set->folder);
    *set = (struct changeset){0};
}
