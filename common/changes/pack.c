#include "changes/pack.h"

#include <archive.h>
#include <archive_entry.h>
#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/file.h"
#include "base/library.h"
#include "base/path.h"
#include "base/strings.h"
#include "changes/manifest.h"

#define LIBARCHIVE_FUNCTIONS(X)                                                                    \
    X(archive_entry_free)                                                                          \
    X(archive_entry_new)                                                                           \
    X(archive_entry_set_hardlink)                                                                  \
    X(archive_entry_set_mode)                                                                      \
    X(archive_entry_set_mtime)                                                                     \
    X(archive_entry_set_pathname)                                                                  \
    X(archive_entry_set_size)                                                                      \
    X(archive_entry_set_symlink)                                                                   \
    X(archive_error_string)                                                                        \
    X(archive_write_close)                                                                         \
    X(archive_write_data)                                                                          \
    X(archive_write_free)                                                                          \
    X(archive_write_header)                                                                        \
    X(archive_write_new)                                                                           \
    X(archive_write_open)                                                                          \
    X(archive_write_set_bytes_in_last_block)                                                       \
    X(archive_write_set_bytes_per_block)                                                           \
    X(archive_write_set_format_gnutar)

static struct {
    LIBARCHIVE_FUNCTIONS(LIBRARY_MEMBER)
} lib;

struct packer {
    const struct collection *collection;
    struct changeset *set;
    struct archive *tar;
    int write_errno; /* once it is set, nothing more is written */
};

struct header {
    const char *name;
    mode_t mode;
    uint64_t size;
    const char *symlink, *hardlink;
};

static int load_libraries(struct error *error)
{
#define SYMBOL(name) LIBRARY_SYMBOL(lib, name)
    static const struct library_symbol symbols[] = {LIBARCHIVE_FUNCTIONS(SYMBOL)};

    if (library_load("libarchive.so.13", symbols, COUNT(symbols), error) < 0)
        return -1;
    return digest_load(error);
}

/* The change's layer, and its path within that. */
static const struct layer *locate(const struct packer *packer, const struct change *change,
                                  const char **path)
{
    const struct layer *layer = &packer->collection->layers[change->layer];
    const char *prefix = path_under(layer->source, packer->set->folder);

    *path = change->path + strlen(prefix) + (*prefix != '\0');
    return layer;
}

/* Unpackers skip the entries of reserved paths, so no other entry may be a link to one. */
static int compare_files(const struct change *one, const struct change *other)
{
    if (one->layer != other->layer)
        return one->layer < other->layer ? -1 : 1;
    if (one->inode != other->inode)
        return one->inode < other->inode ? -1 : 1;
    return path_is_reserved(one->path) - path_is_reserved(other->path);
}

static int by_file(const void *a, const void *b, void *items)
{
    size_t one = *(const size_t *)a, other = *(const size_t *)b;
    const struct change *changes = items;

    return compare_files(&changes[one], &changes[other]) ?: (one < other ? -1 : 1);
}

static void find_hard_links(struct changeset *set)
{
    AUTO_FREE size_t *linked = xcalloc(set->count, sizeof(*linked));
    size_t count = 0;

    for (size_t i = 0; i < set->count; i++)
        if (set->items[i].inode)
            linked[count++] = i;
    qsort_r(linked, count, sizeof(*linked), by_file, set->items);
    for (size_t first = 0, i = 1; i < count; i++) {
        if (compare_files(&set->items[linked[first]], &set->items[linked[i]]) == 0)
            set->items[linked[i]].origin = linked[first];
        else
            first = i;
    }
}

static int hash_change(const struct packer *packer, struct change *change, struct error *error)
{
    const char *path;
    const struct layer *layer = locate(packer, change, &path);

    /* A file may be deleted by one who cannot read it. Without a hash it is a conflict. */
    if (change->before.type == NODE_FILE)
        node_hash(&change->before, layer->lower, path);
    if (change->origin != NO_CHANGE)
        change->after = packer->set->items[change->origin].after;
    else if (change->after.type == NODE_FILE && node_hash(&change->after, layer->upper, path) < 0)
        return fail_errno(error, "cannot read '%s'", change->path);
    return 0;
}

/* Unlike libarchive's own, this waits for a full pipe that does not block. */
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
                lib.archive_error_string(packer->tar) ?: "libarchive failed");
}

static int put_header(const struct packer *packer, const struct header *header, struct error *error)
{
    struct archive_entry *entry = lib.archive_entry_new();

    if (!entry)
        return fail(error, "out of memory");
    lib.archive_entry_set_pathname(entry, header->name);
    lib.archive_entry_set_mode(entry, header->mode);
    lib.archive_entry_set_size(entry, (la_int64_t)header->size);
    lib.archive_entry_set_mtime(entry, packer->collection->began.tv_sec, 0);
    if (header->symlink)
        lib.archive_entry_set_symlink(entry, header->symlink);
    if (header->hardlink)
        lib.archive_entry_set_hardlink(entry, header->hardlink);
    int result = lib.archive_write_header(packer->tar, entry);

    lib.archive_entry_free(entry);
    return result == ARCHIVE_OK ? 0 : tar_failed(packer, error);
}

static int put_data(const struct packer *packer, const void *data, size_t length,
                    struct error *error)
{
    if (lib.archive_write_data(packer->tar, data, length) != (la_ssize_t)length)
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

static int put_content(const struct packer *packer, const struct change *change,
                       struct error *error)
{
    static char chunk[CHUNK_SIZE];
    const char *path;
    const struct layer *layer = locate(packer, change, &path);
    AUTO_CLOSE int fd = open_regular(layer->upper, path);
    ssize_t got = -1;

    while (fd >= 0 && (got = TEMP_FAILURE_RETRY(read(fd, chunk, sizeof(chunk)))) > 0)
        if (put_data(packer, chunk, (size_t)got, error) < 0)
            return -1;
    return got < 0 ? fail_errno(error, "cannot read '%s'", change->path) : 0;
}

static int put_change(const struct packer *packer, size_t index, struct error *error)
{
    const struct change *change = &packer->set->items[index];
    AUTO_FREE char *name = entry_name(packer->set, index);
    AUTO_FREE char *origin =
        change->origin == NO_CHANGE ? NULL : entry_name(packer->set, change->origin);
    struct header header = {name, entry_mode(change), origin ? 0 : change->after.size,
                            change->after.target, origin};

    if (!name)
        return 0;
    if (put_header(packer, &header, error) < 0)
        return -1;
    return header.size ? put_content(packer, change, error) : 0;
}

/* GNU's format keeps a name of any length as bytes, where pax would want it in UTF-8. */
static int put_archive(struct packer *packer, struct error *error)
{
    if (lib.archive_write_set_format_gnutar(packer->tar) != ARCHIVE_OK ||
        lib.archive_write_set_bytes_per_block(packer->tar, CHUNK_SIZE) != ARCHIVE_OK ||
        lib.archive_write_set_bytes_in_last_block(packer->tar, 1) != ARCHIVE_OK ||
        lib.archive_write_open(packer->tar, packer, NULL, write_block, NULL) != ARCHIVE_OK)
        return tar_failed(packer, error);
    if (put_manifest(packer, error) < 0)
        return -1;
    for (size_t i = 0; i < packer->set->count; i++)
        if (put_change(packer, i, error) < 0)
            return -1;
    if (lib.archive_write_close(packer->tar) != ARCHIVE_OK || packer->write_errno)
        return tar_failed(packer, error);
    return 0;
}

int changes_pack(struct changeset *set, const struct collection *collection, struct error *error)
{
    struct packer packer = {collection, .set = set};

    if (load_libraries(error) < 0)
        return -1;
    find_hard_links(set);
    for (size_t i = 0; i < set->count; i++)
        if (hash_change(&packer, &set->items[i], error) < 0)
            return -1;
    packer.tar = lib.archive_write_new();
    if (!packer.tar)
        return fail(error, "out of memory");
    int result = put_archive(&packer, error);

    /* Freeing would round off a failed archive, so that it looked whole. */
    packer.write_errno = ECANCELED;
    lib.archive_write_free(packer.tar);
    return result;
}
