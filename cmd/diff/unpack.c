#include "cmd/diff/unpack.h"

#include <sys/param.h>

#include "base/file.h"
#include "base/strings.h"
#include "base/units.h"
#include "changes/manifest.h"
#include "changes/tar-reader.h"
#include "cmd/diff/content.h"

struct unpacker {
    struct tar_reader tar;
    struct changeset *set;
    int spool;
    off_t spooled;
    uint64_t unpacked, limit;

    /* For the manifest: the bytes read so far, and the rest of the last piece. */
    int64_t taken;
    const void *piece;
    size_t left;
};

static void unpacker_close(struct unpacker *unpacker)
{
    tar_reader_close(&unpacker->tar);
}

static int damaged(const struct tar_reader *tar, struct error *error)
{
    return fail(error, "it is truncated or damaged (%s)",
                *tar->failure ? tar->failure : "libarchive does not say how");
}

static int too_large(const struct unpacker *unpacker, struct error *error)
{
    AUTO_FREE char *size = format_rough_size(unpacker->limit);

    fail(error, "it expands to more than %s", size);
    return error_remedy(error, "if that is right, give a larger --max-size");
}

static int disagrees(const struct change *change, struct error *error)
{
    return fail(error, "the entry for '%s' disagrees with the manifest", change->path);
}

static ssize_t read_manifest_piece(void *context, char *into, size_t room, struct error *error)
{
    struct unpacker *unpacker = context;
    int64_t at = unpacker->taken;
    int result = unpacker->left
                     ? ARCHIVE_OK
                     : tar_reader_piece(&unpacker->tar, &unpacker->piece, &unpacker->left, &at);
    const size_t length = MIN(room, unpacker->left);

    if (result == ARCHIVE_EOF)
        return 0;
    if (result != ARCHIVE_OK || at != unpacker->taken || (uint64_t)at > MANIFEST_MOST_BYTES)
        return damaged(&unpacker->tar, error);
    memcpy(into, unpacker->piece, length);
    unpacker->piece = (const char *)unpacker->piece + length;
    unpacker->left -= length;
    unpacker->taken += (int64_t)length;
    return (ssize_t)length;
}

/* Checks each block, since `is_sparse` misses a sparse map that goes past the entry's size. */
static int read_content(struct unpacker *unpacker, struct change *change, struct error *error)
{
    const struct file_info *info = &change->after;
    struct file_hasher hasher;
    uint64_t end = 0;
    const void *block;
    size_t length;
    int64_t at;
    int result;

    change->offset = unpacker->spooled;
    hasher_start(&hasher, info->sparse);
    while ((result = tar_reader_piece(&unpacker->tar, &block, &length, &at)) == ARCHIVE_OK) {
        if (at < 0 || (info->sparse ? (uint64_t)at < end : (uint64_t)at != end) ||
            (uint64_t)at + length > info->size)
            return disagrees(change, error);
        if ((unpacker->unpacked += length) > unpacker->limit)
            return too_large(unpacker, error);
        end = (uint64_t)at + length;
        hasher_add(&hasher, (uint64_t)at, block, length);
        if (unpacker->spool < 0)
            continue;
        extents_add(&change->extents, (uint64_t)at, length);
        unpacker->spooled += (off_t)length;
        if (write_all(unpacker->spool, block, length) < 0)
            return fail_errno(error, "cannot unpack it in '%s'", temporary_folder());
    }
    if (result != ARCHIVE_EOF)
        return damaged(&unpacker->tar, error);
    struct digest digest = hasher_finish(&hasher);

    if ((!info->sparse && end != info->size) || !digests_equal(&digest, &info->digest))
        return fail(error, "the content of '%s' does not match its hash", change->path);
    return 0;
}

static bool same_text(const char *one, const char *other)
{
    return one && other ? streq(one, other) : one == other;
}

static bool entry_agrees(const struct tar_reader *tar, const struct changeset *set,
                         const struct change *change)
{
    AUTO_FREE char *origin = change->origin == NO_CHANGE ? NULL : entry_name(set, change->origin);
    struct archive_entry *entry = tar->entry;
    /* The entry of a hard link has no type. */
    mode_t compared = origin ? ACCESSPERMS : S_IFMT | ACCESSPERMS;

    return ((archive_entry_mode(entry) ^ entry_mode(change)) & compared) == 0 &&
           (uint64_t)archive_entry_size(entry) == (origin ? 0 : change->after.size) &&
           (change->after.sparse || !tar->is_sparse) &&
           same_text(archive_entry_hardlink(entry), origin) &&
           same_text(archive_entry_symlink(entry), change->after.target);
}

static int read_change(struct unpacker *unpacker, size_t index, struct error *error)
{
    struct change *change = &unpacker->set->items[index];
    AUTO_FREE char *name = entry_name(unpacker->set, index);

    if (!name)
        return 0;
    int result = tar_reader_next(&unpacker->tar);

    if (result == ARCHIVE_EOF)
        return fail(error, "it is truncated: it ends before '%s'", change->path);
    if (result != ARCHIVE_OK)
        return damaged(&unpacker->tar, error);
    if (!same_text(archive_entry_pathname(unpacker->tar.entry), name) ||
        !entry_agrees(&unpacker->tar, unpacker->set, change))
        return disagrees(change, error);
    if (change->origin != NO_CHANGE || change->after.type != TYPE_FILE)
        return 0;
    return read_content(unpacker, change, error);
}

static int find_manifest(struct tar_reader *tar, struct error *error)
{
    if (tar_reader_next(tar) != ARCHIVE_OK ||
        !same_text(archive_entry_pathname(tar->entry), MANIFEST_NAME))
        return fail(error, "it is not an archive from --changes");
    if ((uint64_t)archive_entry_size(tar->entry) > MANIFEST_MOST_BYTES)
        return fail(error, "the manifest is too large");
    return 0;
}

/* The default limit. An uncompressed archive always fits, unless it comes through a pipe. */
static uint64_t usual_limit(int archive)
{
    enum { ALLOWANCE = 1 << 30, RATIO = 100 };
    const uint64_t most = UINT64_C(32) << 30;
    struct stat status;

    if (fstat(archive, &status) < 0 || !S_ISREG(status.st_mode))
        return most;
    const uint64_t size = (uint64_t)status.st_size;

    return MAX(size, MIN(ALLOWANCE + MIN(size, most) * RATIO, most));
}

/* Checked before anything is unpacked. A sparse file's data is counted as it is read. */
static bool declares_too_much(const struct changeset *set, uint64_t limit)
{
    for (const struct change *change = set->items; change < set->items + set->count; change++) {
        if (change->after.type != TYPE_FILE || change->after.sparse || change->origin != NO_CHANGE)
            continue;
        if (change->after.size > limit)
            return true;
        limit -= change->after.size;
    }
    return false;
}

int changes_unpack(struct changeset *set, int archive, int spool, uint64_t limit,
                   struct error *error)
{
    AUTO(unpacker_close)
    struct unpacker unpacker = {.set = set, .spool = spool, .limit = limit ?: usual_limit(archive)};
    struct tar_reader *tar = &unpacker.tar;

    if (tar_reader_open(tar, archive, true, error) < 0 || find_manifest(tar, error) < 0 ||
        manifest_read(&(struct manifest_reader){.set = set}, read_manifest_piece, &unpacker,
                      error) < 0)
        return -1;
    if (declares_too_much(set, unpacker.limit))
        return too_large(&unpacker, error);
    for (size_t i = 0; i < set->count; i++)
        if (read_change(&unpacker, i, error) < 0)
            return -1;
    int result = tar_reader_next(tar);

    if (result == ARCHIVE_OK)
        return fail(error, "the entry '%s' is not in the manifest",
                    archive_entry_pathname(tar->entry) ?: "");
    return result == ARCHIVE_EOF ? 0 : damaged(tar, error);
}
