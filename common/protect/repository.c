#include "protect/repository.h"

#include <fcntl.h>
#include <stdlib.h>

#include "base/path.h"
#include "changes/git-index.h"
#include "protect/steps.h"
#include "sensitive/git-config.h"

enum { LARGEST_COMPARED = 16 << 20 };

char *git_entry_above(const char *path)
{
    AUTO_FREE char *folder = path_parent(path), *entry = path_join(folder, ".git");
    struct stat status;

    if (streq(path, "/"))
        return NULL;
    return host_lstat(entry, &status) == 0 ? take_pointer(&entry) : git_entry_above(folder);
}

int git_pointer_follow(const char *pointer, const char *prefix, struct place *target)
{
    AUTO_FREE char *line = settings_first_line(pointer);
    AUTO_FREE char *folder = path_parent(pointer);
    const char *written = line ? after_prefix(line, prefix) : NULL;
    AUTO_FREE char *path = written ? path_join(folder, written) : NULL;

    return path ? host_resolve(path, target) : -1;
}

int git_folder_find(const char *entry, struct place *folder)
{
    if (host_resolve(entry, folder) < 0 ||
        (S_ISREG(folder->type) && git_pointer_follow(entry, "gitdir: ", folder) < 0))
        return -1;
    return S_ISDIR(folder->type) ? 0 : -1;
}

/* A linked worktree's folder is COMMON/worktrees/NAME, and names the checkout's .git. */
static bool is_worktree_of(const char *entry, struct git_folders *folders)
{
    AUTO_FREE char *back = path_join(folders->own.path, "gitdir");
    AUTO_FREE char *pointer = path_join(folders->own.path, "commondir");
    AUTO_FREE char *list = path_parent(folders->own.path), *common = path_parent(list);
    AUTO(place_free) struct place named = {0};

    return git_pointer_follow(back, "", &named) == 0 && streq(named.path, entry) &&
           git_pointer_follow(pointer, "", &folders->common) == 0 &&
           streq(folders->common.path, common) && streq(path_name(list), "worktrees");
}

/* A submodule's folder names the checkout in its settings. */
static bool names_checkout(const char *folder, const char *top)
{
    static const char *const files[] = {"config", "config.worktree"};

    for (size_t i = 0; i < COUNT(files); i++) {
        AUTO_FREE char *file = path_join(folder, files[i]);
        AUTO(strings_free) struct strings paths = git_config_paths(file, "core.worktree", folder);
        AUTO_FREE char *real = paths.count ? host_realpath(paths.items[paths.count - 1]) : NULL;

        if (real && streq(real, top))
            return true;
    }
    return false;
}

bool git_folders_find(const char *top, struct git_folders *folders)
{
    AUTO_FREE char *entry = path_join(top, ".git");
    struct stat status;

    if (host_lstat(entry, &status) < 0 || git_folder_find(entry, &folders->own) < 0)
        return false;
    if (S_ISREG(status.st_mode) && is_worktree_of(entry, folders))
        return is_git_folder(AT_FDCWD, folders->common.path);
    return (path_under(folders->own.path, top) || names_checkout(folders->own.path, top)) &&
           host_resolve(folders->own.path, &folders->common) == 0 &&
           is_git_folder(AT_FDCWD, folders->common.path);
}

void git_folders_free(struct git_folders *folders)
{
    place_free(&folders->own);
    place_free(&folders->common);
}

char *git_checkout_around(const char *folder)
{
    AUTO_FREE char *inside = path_join(folder, ".git"), *entry = git_entry_above(inside);

    return entry ? path_parent(entry) : NULL;
}

static char *read_index(const char *entry, size_t *size)
{
    AUTO(place_free) struct place folder = {0};
    AUTO_FREE char *path =
        git_folder_find(entry, &folder) == 0 ? path_join(folder.path, "index") : NULL;

    return path ? host_read_file(path, GIT_INDEX_MOST_BYTES, size) : NULL;
}

static bool has_entry_beneath(const struct git_index *index, const char *folder)
{
    for (size_t i = 0; i < index->count; i++)
        if (after_prefix(index->entries[i].path, folder))
            return true;
    return false;
}

static enum tracking compare_with_index(const struct git_index *index, const char *path,
                                        const char *rest, enum comparison comparison)
{
    const struct git_entry *entry = git_index_find(index, rest);
    struct stat status;
    size_t size;

    if (rest[strlen(rest) - 1] == '/')
        return has_entry_beneath(index, rest) ? TRACKED : UNTRACKED;
    if (!entry || host_lstat(path, &status) < 0)
        return UNTRACKED;
    if (comparison == COMPARE_STAT && git_entry_has_stat(entry, &status))
        return TRACKED;
    AUTO_FREE char *data = host_read_file(path, LARGEST_COMPARED, &size);

    if (data && git_entry_has_content(index, entry, data, size))
        return TRACKED;
    if (!git_entry_is_empty(index, entry))
        return TRACKED_AND_CHANGED;
    return git_entry_is_skipped(entry) ? UNTRACKED : STAGED_EMPTY;
}

/* For the paths from `first` on that have the same .git. It clears their `entries`. */
static void track_in_repository(const struct strings *paths, char **entries, size_t first,
                                enum comparison comparison, enum tracking *trackings)
{
    AUTO_FREE char *entry = xstrdup(entries[first]);
    const size_t top = strlen(entry) - strlen(".git");
    size_t size;
    AUTO_FREE char *data = read_index(entry, &size);
    AUTO(git_index_free) struct git_index index = {0};
    AUTO(strings_free) struct strings wanted = {0};

    for (size_t i = first; i < paths->count; i++)
        if (entries[i] && streq(entries[i], entry))
            strings_add(&wanted, paths->items[i] + top);
    if (data)
        git_index_parse_some(&index, data, size, &wanted);
    for (size_t i = first; i < paths->count; i++)
        if (entries[i] && streq(entries[i], entry)) {
            free(take_pointer(&entries[i]));
            trackings[i] =
                compare_with_index(&index, paths->items[i], paths->items[i] + top, comparison);
        }
}

enum tracking *git_tracking(const struct strings *paths, enum comparison comparison)
{
    AUTO_FREE enum tracking *trackings = xcalloc(paths->count, sizeof(*trackings));
    AUTO_FREE char **entries = xcalloc(paths->count, sizeof(*entries));

    for (size_t i = 0; i < paths->count; i++) {
        AUTO_FREE char *path = path_join("/", paths->items[i]);

        entries[i] = git_entry_above(path);
    }
    for (size_t i = 0; i < paths->count; i++) {
        if (entries[i])
            track_in_repository(paths, entries, i, comparison, trackings);
        free(entries[i]);
    }
    return take_pointer(&trackings);
}
