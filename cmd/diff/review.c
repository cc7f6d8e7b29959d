#include "cmd/diff/review.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/openat2.h>
#include <stdlib.h>

#include "base/file.h"
#include "base/path.h"
#include "base/xattrs.h"
#include "cmd/diff/content.h"

int review_open_folder(struct review *review, const char *folder, struct error *error)
{
    review->folder = folder ? realpath(folder, NULL) : xstrdup(review->set.folder);
    /* The recorded path had no links, so a link there now would lead somewhere else. */
    if (review->folder)
        review->root =
            open_resolved(AT_FDCWD, review->folder, O_RDONLY | O_DIRECTORY, RESOLVE_NO_SYMLINKS);
    if (review->root >= 0)
        return 0;
    if (!folder && errno == ELOOP)
        fail(error, "the folder '%s' now lies behind a link", review->folder);
    else
        fail_errno(error, "cannot open the folder '%s'", folder ?: review->folder);
    review->folder = review->folder ?: xstrdup(folder);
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

        if (!change->chosen || change->after.type == TYPE_NONE || change->above == NO_CHANGE)
            continue;
        struct change *above = &review->set.items[change->above];

        if (above->before.type == TYPE_FOLDER)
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

/* Returns 1 if the host's file has the content of `file`, 0 if not, or -1 with errno. */
static int has_content(struct host_file *seen, const char *name, const struct file_info *file)
{
    if (file->indexed)
        return files_share_index(&seen->info, file);
    if (seen->info.type != TYPE_FILE || file->type != TYPE_FILE || seen->info.size != file->size)
        return 0;
    if (file->hashed && file_info_hash_as(&seen->info, seen->parent, name, file->sparse) == 0)
        return files_share_content(&seen->info, file);
    seen->is_unreadable = true;
    return !file->hashed || errno == EACCES ? 0 : -1;
}

static bool has_xattrs(const struct host_file *seen, const char *name, const char *wanted)
{
    AUTO_FREE char *path = fd_path(seen->parent, name), *present = xattrs_read(path);

    return streq(present, wanted);
}

static int compare(const struct review *review, const struct change *change, struct host_file *seen,
                   struct error *error)
{
    const char *name = path_name(change->path);
    struct change hashed = *change;

    if (change->before.indexed || change->after.indexed)
        file_info_read_index(&seen->info, seen->parent, name,
                             changeset_hidden(&review->set, change->path));
    if (seen->info.type == TYPE_FILE && change->after.type == TYPE_FILE &&
        seen->info.size == change->after.size && content_hash(review, &hashed) < 0)
        return content_failed(change, error);
    int old = has_content(seen, name, &change->before);
    int fresh = old < 0 ? -1 : has_content(seen, name, &hashed.after);

    if (fresh < 0)
        return fail_errno(error, "cannot read '%s'", change->path);
    seen->has_old_content = old;
    seen->has_new_content = fresh;
    if (seen->info.type == TYPE_FILE) {
        seen->is_old = old && (seen->info.indexed || seen->info.mode == change->before.mode);
        seen->is_new = fresh && (seen->info.indexed || seen->info.mode == change->after.mode);
    } else {
        seen->is_old = files_alike(&seen->info, &change->before);
        seen->is_new = files_alike(&seen->info, &change->after);
    }
    if (seen->is_new && change->after.xattrs)
        seen->is_new = has_xattrs(seen, name, change->after.xattrs);
    return 0;
}

int review_look(const struct review *review, const struct change *change,
                struct host_file *host_file, struct error *error)
{
    const char *name = path_name(change->path);

    *host_file = (struct host_file){.parent = open_parent(review->root, change->path)};
    host_file->parent_errno = host_file->parent < 0 ? errno : 0;
    if ((host_file->parent < 0 && errno != ENOENT && errno != ENOTDIR && errno != ELOOP) ||
        file_info_inspect(&host_file->info, &host_file->status, host_file->parent, name) < 0)
        return fail_errno(error, "cannot look at '%s'", change->path);
    return compare(review, change, host_file, error);
}

void host_file_free(struct host_file *host_file)
{
    file_info_free(&host_file->info);
    close_fd(&host_file->parent);
}

void review_free(struct review *review)
{
    changeset_free(&review->set);
    for (size_t i = 0; review->uppers && i < review->stored->sources.count; i++)
        close_fd(&review->uppers[i]);
    free(take_pointer(&review->uppers));
    close_fd(&review->spool);
    close_fd(&review->root);
    free(take_pointer(&review->folder));
}
