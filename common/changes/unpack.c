#include "changes/unpack.h"

#include <archive.h>
#include <archive_entry.h>

#include "base/file.h"
#include "base/strings.h"
#include "changes/content.h"
#include "changes/manifest.h"

struct unpacker {
    struct archive *tar;
    struct changeset *set;
    int spool;
    off_t spooled;
};

static void close_tar(struct archive **tar)
{
    archive_read_free(*tar);
}

static int damaged(struct archive *tar, struct error *error)
{
    return fail(error, "it is truncated or damaged (%s)",
                archive_error_string(tar) ?: "libarchive does not say how");
}

static int disagrees(const struct change *change, struct error *error)
{
    return fail(error, "the entry for '%s' disagrees with the manifest", change->path);
}

static ssize_t read_manifest_piece(void *tar, char *into, size_t room, struct error *error)
{
    la_ssize_t got = archive_read_data(tar, into, room);

    return got < 0 ? damaged(tar, error) : got;
}

/* Not archive_read_data(), which fills a hole of any length with zeros. A sparse map that leads
 * past the entry's size does not even show in archive_entry_sparse_count(). */
static int read_content(struct unpacker *unpacker, struct change *change, struct error *error)
{
    const struct node *node = &change->after;
    struct file_hasher hasher;
    uint64_t end = 0;
    const void *block;
    size_t length;
    la_int64_t at;
    int result;

    change->offset = unpacker->spooled;
    hasher_start(&hasher, node->sparse);
    while ((result = archive_read_data_block(unpacker->tar, &block, &length, &at)) == ARCHIVE_OK) {
        if (at < 0 || (node->sparse ? (uint64_t)at < end : (uint64_t)at != end) ||
            (uint64_t)at + length > node->size)
            return disagrees(change, error);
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
        return damaged(unpacker->tar, error);
    struct digest digest = hasher_finish(&hasher);

    if ((!node->sparse && end != node->size) || !digests_equal(&digest, &node->digest))
        return fail(error, "the content of '%s' does not match its hash", change->path);
    return 0;
}

static bool same_text(const char *one, const char *other)
{
    return one && other ? streq(one, other) : one == other;
}

static bool entry_agrees(struct archive_entry *entry, const struct changeset *set,
                         const struct change *change)
{
    AUTO_FREE char *origin = change->origin == NO_CHANGE ? NULL : entry_name(set, change->origin);
    /* The entry of a hard link has no type. */
    mode_t compared = origin ? ACCESSPERMS : S_IFMT | ACCESSPERMS;

    return ((archive_entry_mode(entry) ^ entry_mode(change)) & compared) == 0 &&
           (uint64_t)archive_entry_size(entry) == (origin ? 0 : change->after.size) &&
           (change->after.sparse || archive_entry_sparse_count(entry) == 0) &&
           same_text(archive_entry_hardlink(entry), origin) &&
           same_text(archive_entry_symlink(entry), change->after.target);
}

static int read_change(struct unpacker *unpacker, size_t index, struct error *error)
{
    struct change *change = &unpacker->set->items[index];
    AUTO_FREE char *name = entry_name(unpacker->set, index);
    struct archive_entry *entry;

    if (!name)
        return 0;
    int result = archive_read_next_header(unpacker->tar, &entry);

    if (result == ARCHIVE_EOF)
        return fail(error, "it is truncated: it ends before '%s'", change->path);
    if (result != ARCHIVE_OK)
        return damaged(unpacker->tar, error);
    if (!same_text(archive_entry_pathname(entry), name) ||
        !entry_agrees(entry, unpacker->set, change))
        return disagrees(change, error);
    if (change->origin != NO_CHANGE || change->after.type != NODE_FILE)
        return 0;
    return read_content(unpacker, change, error);
}

static int find_manifest(struct archive *tar, int archive, struct error *error)
{
    struct archive_entry *entry;

    archive_read_support_format_tar(tar);
    archive_read_support_filter_gzip(tar);
    archive_read_support_filter_zstd(tar);
    if (archive_read_open_fd(tar, archive, CHUNK_SIZE) != ARCHIVE_OK ||
        archive_read_next_header(tar, &entry) != ARCHIVE_OK ||
        !same_text(archive_entry_pathname(entry), MANIFEST_NAME))
        return fail(error, "it is not an archive from --changes");
    if ((uint64_t)archive_entry_size(entry) > MANIFEST_MOST_BYTES)
        return fail(error, "the manifest is too large");
    return 0;
}

int changes_unpack(struct changeset *set, int archive, int spool, struct error *error)
{
    AUTO(close_tar) struct archive *tar = archive_read_new();
    struct unpacker unpacker = {tar, set, .spool = spool};
    struct archive_entry *entry;

    if (!tar)
        return fail(error, "out of memory");
    if (digest_load(error) < 0 || find_manifest(tar, archive, error) < 0 ||
        manifest_read(&(struct manifest_reader){.set = set}, read_manifest_piece, tar, error) < 0)
        return -1;
    for (size_t i = 0; i < set->count; i++)
        if (read_change(&unpacker, i, error) < 0)
            return -1;
    int result = archive_read_next_header(tar, &entry);

    if (result == ARCHIVE_OK)
        return fail(error, "the entry '%s' is not in the manifest",
                    archive_entry_pathname(entry) ?: "");
    return result == ARCHIVE_EOF ? 0 : damaged(tar, error);
}
