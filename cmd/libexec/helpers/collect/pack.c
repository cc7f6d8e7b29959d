#include "cmd/libexec/helpers/collect/pack.h"

#include <archive.h>
#include <archive_entry.h>
#include <errno.h>
#include <stdlib.h>
#include <sys/param.h>
#include <unistd.h>

#include "base/file.h"
#include "base/strings.h"
#include "changes/manifest.h"

struct packer {
    const struct collection *collection;
    const struct layer *layers;
    struct changeset *set;
    struct archive *tar;
    uint64_t done, total; /* bytes of content, counted once for the hash and once for the entry */
    uint64_t position;    /* in the file that is being written */
    int write_errno;      /* once it is set, nothing more is written */
};

struct header {
    const char *name;
    mode_t mode;
    uint64_t size;
    const char *symlink, *hardlink;
    const struct extents *sparse; /* or NULL */
};

static void advance(struct packer *packer, uint64_t bytes)
{
    static usec_t next;

    packer->done += bytes;
    if (!packer->collection->progress || now() < next)
        return;
    next = deadline_in(50 * MILLISECOND);
    save_status_write(
        packer->collection->progress,
        &(struct save_status){SAVE_UNDER_WAY, packer->done / 2, .total = packer->total});
}

static const char *layer_path(const struct packer *packer, const struct change *change)
{
    return path_in_layer(packer->set, change, packer->layers[change->layer].source);
}

static int hash_change(struct packer *packer, struct change *change, struct error *error)
{
    struct file_info *info = &change->after;

    if (change->origin != NO_CHANGE) {
        info->hashed = true;
        info->sparse = packer->set->items[change->origin].after.sparse;
        info->digest = packer->set->items[change->origin].after.digest;
    } else if (info->type == TYPE_FILE) {
        if (file_info_hash(info, packer->layers[change->layer].upper, layer_path(packer, change)) <
            0)
            return fail_errno(error, "cannot read '%s'", change->path);
        advance(packer, info->size);
    }
    return 0;
}

/* Unlike libarchive's own writer, this waits when a non-blocking pipe is full. */
static la_ssize_t write_block(struct archive *tar, void *context, const void *data, size_t length)
{
    struct packer *packer = context;

    (void)tar;
    if (!packer->write_errno && write_all(packer->collection->archive, data, length) < 0)
        packer->write_errno = errno;
    return packer->write_errno ? -1 : (la_ssize_t)length;
}

static int tar_failed(const struct packer *packer, struct error *error)
{
    errno = packer->write_errno;
    if (errno)
        return fail_errno(error, "cannot write the archive");
    return fail(error, "cannot write the archive: %s",
                archive_error_string(packer->tar) ?: "libarchive failed");
}

static int put_header(const struct packer *packer, const struct header *header, struct error *error)
{
    struct archive_entry *entry = archive_entry_new();

    if (!entry)
        return fail(error, "out of memory");
    archive_entry_set_pathname(entry, header->name);
    archive_entry_set_mode(entry, header->mode);
    archive_entry_set_size(entry, (la_int64_t)header->size);
    archive_entry_set_mtime(entry, to_timespec(packer->set->began).tv_sec, 0);
    if (header->symlink)
        archive_entry_set_symlink(entry, header->symlink);
    if (header->hardlink)
        archive_entry_set_hardlink(entry, header->hardlink);
    for (size_t i = 0; header->sparse && i < header->sparse->count; i++)
        archive_entry_sparse_add_entry(entry, (la_int64_t)header->sparse->items[i].offset,
                                       (la_int64_t)header->sparse->items[i].length);
    /* With no sparse entry at all, the file would be taken for one without holes. */
    if (header->sparse && !header->sparse->count)
        archive_entry_sparse_add_entry(entry, (la_int64_t)header->size, 0);
    int result = archive_write_header(packer->tar, entry);

    archive_entry_free(entry);
    /* libarchive warns when it keeps a non-ASCII name as raw bytes, which is what we want. */
    return result == ARCHIVE_OK || result == ARCHIVE_WARN ? 0 : tar_failed(packer, error);
}

static int put_data(const struct packer *packer, const void *data, size_t length,
                    struct error *error)
{
    if (archive_write_data(packer->tar, data, length) != (la_ssize_t)length)
        return tar_failed(packer, error);
    return 0;
}

/* The lines are made twice, since the header needs their size and they may be many. */
static int put_manifest(const struct packer *packer, struct error *error)
{
    struct header header = {MANIFEST_NAME, .mode = S_IFREG | 0644};
    char *line;

    for (size_t i = 0; (line = manifest_line(packer->set, i)); i++) {
        header.size += strlen(line);
        free(line);
    }
    int result = put_header(packer, &header, error);

    for (size_t i = 0; result == 0 && (line = manifest_line(packer->set, i)); i++) {
        result = put_data(packer, line, strlen(line), error);
        free(line);
    }
    return result;
}

/* libarchive counts the bytes of a hole, and does not read them. */
static int skip_to(struct packer *packer, uint64_t offset)
{
    static const char unread[1];

    for (size_t part; packer->position < offset; packer->position += part) {
        part = MIN(offset - packer->position, 1 << 30);
        if (archive_write_data(packer->tar, unread, part) != (la_ssize_t)part)
            return -1;
    }
    return 0;
}

static int put_piece(void *context, uint64_t offset, const char *data, size_t length)
{
    struct packer *packer = context;
    uint64_t start = packer->position;

    if (skip_to(packer, offset) < 0 ||
        archive_write_data(packer->tar, data, length) != (la_ssize_t)length)
        return -1;
    packer->position += length;
    advance(packer, packer->position - start);
    return 0;
}

static int put_file(struct packer *packer, const struct change *change, const struct header *header,
                    struct error *error)
{
    AUTO_CLOSE int fd =
        open_regular(packer->layers[change->layer].upper, layer_path(packer, change));
    AUTO(extents_free) struct extents extents = {0};
    struct stat status;

    if (fd < 0 || fstat(fd, &status) < 0 ||
        (change->after.sparse && extents_find(&extents, fd, &status) < 0))
        return fail_errno(error, "cannot read '%s'", change->path);
    if (!change->after.sparse)
        extents_add(&extents, 0, header->size);
    struct header own = *header;

    own.sparse = change->after.sparse ? &extents : NULL;
    if (put_header(packer, &own, error) < 0)
        return -1;
    packer->position = 0;
    if (file_read_extents(fd, &extents, put_piece, packer) == 0 &&
        skip_to(packer, header->size) == 0)
        return 0;
    return packer->write_errno ? tar_failed(packer, error)
                               : fail_errno(error, "cannot read '%s'", change->path);
}

static int put_change(struct packer *packer, size_t index, struct error *error)
{
    const struct change *change = &packer->set->items[index];
    AUTO_FREE char *name = entry_name(packer->set, index);
    AUTO_FREE char *origin =
        change->origin == NO_CHANGE ? NULL : entry_name(packer->set, change->origin);
    struct header header = {name, entry_mode(change), origin ? 0 : change->after.size,
                            change->after.target, .hardlink = origin};

    if (!name)
        return 0;
    return header.size ? put_file(packer, change, &header, error)
                       : put_header(packer, &header, error);
}

/* libarchive writes sparse files only as pax, which adds headers and so is not the first choice. */
static int choose_format(const struct packer *packer)
{
    return manifest_version(packer->set) == 1 ? archive_write_set_format_gnutar(packer->tar)
                                              : archive_write_set_format_pax(packer->tar);
}

static int put_archive(struct packer *packer, struct error *error)
{
    if (choose_format(packer) != ARCHIVE_OK ||
        archive_write_set_bytes_per_block(packer->tar, CHUNK_SIZE) != ARCHIVE_OK ||
        archive_write_set_bytes_in_last_block(packer->tar, 1) != ARCHIVE_OK ||
        archive_write_open(packer->tar, packer, NULL, write_block, NULL) != ARCHIVE_OK)
        return tar_failed(packer, error);
    if (put_manifest(packer, error) < 0)
        return -1;
    for (size_t i = 0; i < packer->set->count; i++)
        if (put_change(packer, i, error) < 0)
            return -1;
    if (archive_write_close(packer->tar) != ARCHIVE_OK || packer->write_errno)
        return tar_failed(packer, error);
    return 0;
}

int changes_pack(struct changeset *set, const struct collection *collection,
                 const struct layer *layers, struct error *error)
{
    struct packer packer = {collection, layers, .set = set};

    for (size_t i = 0; i < set->count; i++)
        packer.total += set->items[i].origin == NO_CHANGE ? set->items[i].after.size : 0;
    for (size_t i = 0; i < set->count; i++)
        if (hash_change(&packer, &set->items[i], error) < 0)
            return -1;
    packer.tar = archive_write_new();
    if (!packer.tar)
        return fail(error, "out of memory");
    int result = put_archive(&packer, error);

    /* archive_write_free() would write the end marker, and a failed archive would look complete. */
    packer.write_errno = ECANCELED;
    archive_write_free(packer.tar);
    return result;
}
