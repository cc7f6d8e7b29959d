#include "cmd/diff/repository.h"

#include <stdlib.h>

#include "base/file.h"
#include "base/path.h"
#include "base/text.h"
#include "changes/git-index.h"
#include "cmd/diff/content.h"
#include "cmd/diff/overview.h"

/* If `path` is or lies in a rebase's state folder, the length of its git folder; else 0. */
static size_t rebasing_length(const char *path)
{
    static const char *const names[] = {"/rebase-merge/", "/rebase-apply/"};
    size_t git = git_folder_length(path);
    AUTO_FREE char *framed = git ? xasprintf("%s/", path) : NULL;

    for (size_t i = 0; git && i < COUNT(names); i++) {
        const char *found = strstr(framed + git, names[i]);

        if (found && !after_prefix(path + git, "/refs/") && !after_prefix(path + git, "/logs/"))
            return (size_t)(found - framed);
    }
    return 0;
}

/* Returns an unchosen change to the rebase state, HEAD or index, if any other is chosen. */
static const struct change *find_left_out(const struct changeset *set, const char *repository)
{
    const struct change *left_out = NULL;
    bool any_chosen = false;

    for (size_t i = changeset_seek(set, repository); i < set->count; i++) {
        const struct change *change = &set->items[i];
        const char *rest = path_under(change->path, repository);

        if (!rest)
            break;
        any_chosen |= change->chosen;
        if (!change->chosen && !left_out &&
            (rebasing_length(change->path) == strlen(repository) || streq(rest, "HEAD") ||
             streq(rest, "index")))
            left_out = change;
    }
    return any_chosen ? left_out : NULL;
}

int repository_check_rebase(const struct review *review, struct error *error)
{
    const struct changeset *set = &review->set;
    AUTO_FREE char *checked = NULL;

    for (size_t i = 0; i < set->count; i++) {
        const char *path = set->items[i].path;
        size_t length = rebasing_length(path);

        if (!length || (checked && strlen(checked) == length && after_prefix(path, checked)))
            continue;
        free(checked);
        checked = xstrndup(path, length);
        if (!find_left_out(set, checked))
            continue;
        AUTO_FREE char *state = xstrndup(path, length + strlen("/rebase-merge"));
        AUTO_FREE char *quoted = text_quote(state);

        fail(error,
             "the sandbox stopped in the middle of a rebase, and a part of '%s' would be "
             "left behind",
             checked);
        return error_remedy(error,
                            "git runs the commands in '%s', so read it with -u; then take "
                            "all with the paths . %s, or name paths outside '%s'",
                            state, quoted, checked);
    }
    return 0;
}

/* An index, and the bytes that it points into. */
struct loaded_index {
    char *data;
    struct git_index index;
};

static void unload(struct loaded_index *loaded)
{
    git_index_free(&loaded->index);
    free(loaded->data);
}

static bool load_new(struct loaded_index *loaded, const struct review *review,
                     const struct change *change)
{
    if (change->after.type == TYPE_FILE && change->after.size <= GIT_INDEX_MOST_BYTES)
        loaded->data = content_load(review, change);
    return loaded->data && git_index_parse(&loaded->index, loaded->data, change->after.size);
}

/* Loads the host's index. If it cannot be read, it has no entries. */
static void load_hosts(struct loaded_index *loaded, const struct review *review,
                       const struct change *change)
{
    AUTO_CLOSE int fd = open_regular(review->root, change->path);
    size_t size = 0;

    loaded->data = fd < 0 ? NULL : read_all(fd, GIT_INDEX_MOST_BYTES, &size);
    if (loaded->data)
        git_index_parse(&loaded->index, loaded->data, size);
}

/* Whether the index has content for that path. */
static bool has_content(const struct git_index *index, const char *path)
{
    const struct git_entry *entry = git_index_find(index, path);

    return entry && !git_entry_is_empty(index, entry);
}

static char *find_lost_in_index(const struct review *review, const struct change *change,
                                const struct strings *hidden)
{
    AUTO(unload) struct loaded_index ours = {0};
    AUTO(unload) struct loaded_index hosts = {0};

    if (!load_new(&ours, review, change))
        return NULL;
    load_hosts(&hosts, review, change);
    for (size_t i = 0; i < hosts.index.count; i++) {
        const char *path = hosts.index.entries[i].path;

        if (git_entry_is_under(&hosts.index.entries[i], hidden) &&
            has_content(&hosts.index, path) && !has_content(&ours.index, path))
            return xstrdup(path);
    }
    for (size_t i = 0; i < ours.index.count; i++) {
        const char *path = ours.index.entries[i].path;

        if (git_entry_is_under(&ours.index.entries[i], hidden) && !has_content(&ours.index, path) &&
            !git_index_find(&hosts.index, path))
            return xstrdup(path);
    }
    return NULL;
}

char *repository_find_lost(const struct review *review, const struct hiding *hiding)
{
    size_t index = changeset_find(&review->set, hiding->index);
    AUTO_FREE char *repository = path_parent(hiding->index);
    char *lost = index == NO_CHANGE || !review->set.items[index].chosen
                     ? NULL
                     : find_lost_in_index(review, &review->set.items[index], &hiding->paths);

    return lost ?: commits_find_loss(review, repository, &hiding->paths);
}

int repository_write_index(const struct review *review, const struct change *change, int to)
{
    AUTO(unload) struct loaded_index ours = {0};
    AUTO(unload) struct loaded_index hosts = {0};
    size_t size;

    if (!load_new(&ours, review, change))
        return content_copy(review, change, to);
    load_hosts(&hosts, review, change);
    for (size_t i = 0; i < ours.index.count; i++) {
        struct git_entry *entry = &ours.index.entries[i];

        if (!git_entry_is_under(entry, changeset_hidden(&review->set, change->path)))
            continue;
        const struct git_entry *old = git_index_find(&hosts.index, entry->path);

        git_entry_set_skipped(entry, old && git_entry_is_skipped(old));
    }
    AUTO_FREE char *data = git_index_format(&ours.index, &size);

    return write_all(to, data, size);
}
