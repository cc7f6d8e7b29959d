#include "changes/unpack.h"

#include <archive.h>
#include <archive_entry.h>

#include "base/file.h"
#include "base/strings.h"
#include "changes/manifest.h"
#include "changes/spool.h"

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

/* Reads the whole lines in `text`, and moves what is left to its start. */
static int read_lines(struct manifest_reader *reader, char *text, size_t *length,
                      struct error *error)
{
    char *line = text, *end = text + *length;

    for (char *stop; (stop = memchr(line, '\n', (size_t)(end - line))); line = stop + 1)
        if (manifest_read_line(reader, line, (size_t)(stop - line), error) < 0)
            return -1;
    *length = (size_t)(end - line);
    memmove(text, line, *length);
    if (*length == MANIFEST_MOST_LINE)
        return fail(error, "line %zu of the manifest is too long", reader->lines + 1);
    return 0;
}

static int read_manifest(const struct unpacker *unpacker, struct error *error)
{
    AUTO_FREE char *text = xcalloc(MANIFEST_MOST_LINE, 1);
    struct manifest_reader reader = {.set = unpacker->set};
    size_t held = 0;
    la_ssize_t got;

    while ((got = archive_read_data(unpacker->tar, text + held, MANIFEST_MOST_LINE - held)) > 0) {
        held += (size_t)got;
        if (read_lines(&reader, text, &held, error) < 0)
            return -1;
    }
    if (got < 0)
        return damaged(unpacker->tar, error);
    if (held)
        return fail(error, "the last line of the manifest has no end");
    return manifest_read_end(&reader, error);
}

/* Not archive_read_data(), which fills a hole of any length with zeros. A sparse map that leads
 * past the entry's size does not even show in archive_entry_sparse_count(). */
static int read_content(struct unpacker *unpacker, struct change *change, struct error *error)
{
    struct sha256_ctx state;
    const void *block;
    size_t length;
    la_int64_t at;
    int result;

    change->offset = unpacker->spooled;
    digest_start(&state);
    while ((result = archive_read_data_block(unpacker->tar, &block, &length, &at)) == ARCHIVE_OK) {
        if (at != unpacker->spooled - change->offset || (uint64_t)at + length > change->after.size)
            return disagrees(change, error);
        digest_add(&state, block, length);
        unpacker->spooled += (off_t)length;
        if (unpacker->spool >= 0 && write_all(unpacker->spool, block, length) < 0)
            return fail_errno(error, "cannot unpack it in '%s'", temporary_folder());
    }
    if (result != ARCHIVE_EOF)
        return damaged(unpacker->tar, error);
    struct digest digest = digest_finish(&state);

    if ((uint64_t)(unpacker->spooled - change->offset) != change->after.size ||
        !digests_equal(&digest, &change->after.digest))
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
           archive_entry_sparse_count(entry) == 0 &&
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
    if (change->origin == NO_CHANGE)
        return change->after.type == NODE_FILE ? read_content(unpacker, change, error) : 0;
    change->offset = unpacker->set->items[change->origin].offset;
    return 0;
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
        read_manifest(&unpacker, error) < 0)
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
