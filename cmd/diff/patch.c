#include "cmd/diff/patch.h"

#include <errno.h>
#include <stdlib.h>

#include "base/file.h"
#include "base/path.h"
#include "cmd/diff/content.h"
#include "cmd/diff/overview.h"

enum { BATCH_FILES = 512, BATCH_BYTES = 32 << 20, MOST_FILE_BYTES = 256 << 20 };

/* Sections that wait for one run of diff. */
struct batch {
    struct section sections[BATCH_FILES];
    struct pair pairs[BATCH_FILES];
    bool is_too_large[BATCH_FILES];
    size_t count, bytes;
    const struct patch_output *output;
    struct diffstat *stat;
};

static int unreadable(const struct change *change, struct error *error)
{
    return fail_errno(error, "cannot show '%s'", change->path);
}

static int load_new(const struct review *review, const struct change *change, struct text *text,
                    struct error *error)
{
    if (change->after.type == TYPE_LINK)
        *text = (struct text){xstrdup(change->after.target), strlen(change->after.target)};
    if (change->after.type != TYPE_FILE)
        return 0;
    errno = EFBIG;
    if (change->after.size <= MOST_FILE_BYTES)
        *text = (struct text){content_load(review, change), change->after.size};
    if (!text->data && errno == ESTALE)
        return content_failed(change, error);
    return text->data ? 0 : unreadable(change, error);
}

/* `info` describes a link, or a regular file in the folder `parent`. */
static int load_old(const struct change *change, const struct file_info *info, int parent,
                    struct text *text, struct error *error)
{
    if (info->type == TYPE_LINK)
        *text = (struct text){xstrdup(info->target), strlen(info->target)};
    if (info->type != TYPE_FILE)
        return 0;
    AUTO_CLOSE int fd = open_regular(parent, path_name(change->path));

    text->data = fd < 0 ? NULL : read_all(fd, MOST_FILE_BYTES, &text->length);
    return text->data ? 0 : unreadable(change, error);
}

/* Returns 0; 1 with a warning in `error`, if the section can still be shown; or -1. */
static int load(const struct review *review, const struct change *change, struct section *section,
                struct pair *pair, struct error *error)
{
    AUTO(host_file_free) struct host_file seen = {.parent = -1};
    /* A rename is read as a modification of the old path. */
    const struct change *old = change->renamed_from ?: change;
    bool from_host = old->before.type == TYPE_FILE;

    *section = (struct section){
        change->path,      git_mode(&old->before), git_mode(&change->after),
        old->before.size,  change->after.size,     old == change ? NULL : old->path,
        change->similarity};
    if (old != change && files_share_content(&old->before, &change->after))
        return 0;
    if (from_host && review_look(review, old, &seen, error) < 0)
        return -1;
    if (from_host && seen.is_new)
        return fail(error, "cannot show '%s': the host has this change already", change->path);
    if (!seen.has_new_content && (load_new(review, change, &pair->after, error) < 0 ||
                                  load_old(old, from_host ? &seen.info : &old->before, seen.parent,
                                           &pair->before, error) < 0))
        return -1;
    if (!from_host || (seen.has_old_content && !old->raced))
        return 0;
    section->old_mode = git_mode(&seen.info);
    fail(error, "'%s' has changed on the host, and the patch would undo that", old->path);
    return 1;
}

static void pair_free(struct pair *pair)
{
    free(pair->before.data);
    free(pair->after.data);
    *pair = (struct pair){0};
}

/* Returns whether a problem was reported. */
static bool batch_add(struct batch *batch, const struct review *review, const struct change *change)
{
    struct section *section = &batch->sections[batch->count];
    struct pair *pair = &batch->pairs[batch->count];
    struct error trouble;
    int result = load(review, change, section, pair, &trouble);

    /* --stat needs only the sizes of a file that is too large to compare. */
    batch->is_too_large[batch->count] = result < 0 && trouble.number == EFBIG && batch->stat;
    if (batch->is_too_large[batch->count]) {
        pair_free(pair);
        result = 0;
    }
    if (result != 0)
        review->complain(&trouble);
    if (result < 0) {
        pair_free(pair);
        return true;
    }
    pair->wanted = section_needs_hunks(section, pair);
    batch->bytes += pair->before.length + pair->after.length;
    batch->count++;
    return result != 0;
}

static int batch_flush(struct batch *batch, struct error *error)
{
    AUTO_FREE char *hunks = hunks_make(batch->pairs, batch->count, error);

    for (size_t i = 0; i < batch->count; i++) {
        if (hunks && batch->stat)
            diffstat_add(batch->stat, &batch->sections[i],
                         batch->is_too_large[i] ? NULL : &batch->pairs[i]);
        else if (hunks)
            section_write(&batch->sections[i], &batch->pairs[i], batch->output);
        pair_free(&batch->pairs[i]);
    }
    batch->count = batch->bytes = 0;
    return hunks ? 0 : -1;
}

ssize_t patch_write(const struct review *review, const struct patch_output *output,
                    struct diffstat *stat, struct error *error)
{
    AUTO_FREE struct batch *batch = xcalloc(1, sizeof(*batch));
    ssize_t troubles = 0;

    batch->output = output;
    batch->stat = stat;
    for (size_t i = 0; i < review->set.count && !ferror(output->file); i++) {
        if (change_is_shown(&review->set.items[i]))
            troubles += batch_add(batch, review, &review->set.items[i]);
        if ((batch->count == BATCH_FILES || batch->bytes >= BATCH_BYTES) &&
            batch_flush(batch, error) < 0)
            return -1;
    }
    return batch_flush(batch, error) < 0 ? -1 : troubles;
}
