#include "cmd/cp/tar.h"

#include <archive.h>
#include <archive_entry.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/param.h>
#include <unistd.h>
#include <zlib.h>

#include "base/path.h"
#include "base/strings.h"

static struct piece piece;

static void free_archive(struct archive **archive)
{
    archive_free(*archive);
}

static void free_entry(struct archive_entry **entry)
{
    archive_entry_free(*entry);
}

static int archive_failed(struct archive *archive, const char *verb, struct error *error)
{
    return fail(error, "cannot %s the archive: %s", verb, archive_error_string(archive) ?: "error");
}

static int write_header(struct archive *archive, const char *path, struct error *error)
{
    static const unsigned types[] = {
        [PIECE_FOLDER] = AE_IFDIR, [PIECE_FILE] = AE_IFREG, [PIECE_LINK] = AE_IFLNK};
    AUTO(free_entry) struct archive_entry *entry = archive_entry_new();
    const struct piece_header *header = &piece.header;

    if (header->type >= COUNT(types))
        return piece_refuse(error);
    archive_entry_set_pathname(entry, path);
    archive_entry_set_mode(entry, types[header->type] | header->mode);
    archive_entry_set_mtime(entry, header->seconds, 0);
    archive_entry_set_size(entry, header->type == PIECE_FILE ? header->size : 0);
    archive_entry_set_uid(entry, getuid());
    archive_entry_set_gid(entry, getgid());
    if (piece.target)
        archive_entry_set_symlink(entry, piece.target);
    return archive_write_header(archive, entry) < ARCHIVE_WARN
               ? archive_failed(archive, "write", error)
               : 0;
}

static int next(FILE *in, struct error *error)
{
    if (piece_read(in, &piece, error) < 0)
        return -1;
    if (piece.header.type != PIECE_END)
        return 0;
    fail(error, "the copy broke off");
    error->number = EPIPE;
    return -1;
}

/* The size is already in the tar header, so the data must match it. */
static int write_data(FILE *in, struct archive *archive, const char *path, struct error *error)
{
    int64_t left = piece.header.size;

    while (next(in, error) == 0) {
        if (piece.header.type != PIECE_DATA && piece.header.type != PIECE_CLOSE)
            return piece_refuse(error);
        left -= piece.header.length;
        if (left < 0 || (piece.header.type == PIECE_CLOSE && left))
            return fail(error, "'%s' changed its size while it was read", path);
        if (piece.header.type == PIECE_CLOSE)
            return 0;
        if (archive_write_data(archive, piece.data, piece.header.length) < 0)
            return archive_failed(archive, "write", error);
    }
    return -1;
}

/* Names must ascend: a repeated name could be a link first, then a folder written through it. */
static int write_entry(FILE *in, struct archive *archive, const char *path, unsigned depth,
                       struct error *error)
{
    AUTO_FREE char *last = xstrdup("");

    if (depth > COPY_DEEPEST)
        return piece_refuse(error);
    if (write_header(archive, path, error) < 0)
        return -1;
    if (piece.header.type != PIECE_FOLDER)
        return piece.header.type == PIECE_FILE ? write_data(in, archive, path, error) : 0;
    while (next(in, error) == 0) {
        if (piece.header.type == PIECE_CLOSE)
            return 0;
        if (strcmp(piece.data, last) <= 0)
            return piece_refuse(error);
        AUTO_FREE char *inner = xasprintf("%s/%s", path, piece.data);

        free(last);
        last = xstrdup(piece.data);
        if (write_entry(in, archive, inner, depth + 1, error) < 0)
            return -1;
    }
    return -1;
}

int tar_from_stream(FILE *in, int fd, const char *name, struct error *error)
{
    AUTO(free_archive) struct archive *archive = archive_write_new();

    if (next(in, error) < 0)
        return -1;
    if (archive_write_set_format_gnutar(archive) != ARCHIVE_OK ||
        archive_write_open_fd(archive, fd) != ARCHIVE_OK)
        return archive_failed(archive, "write", error);
    if (write_entry(in, archive, name, 0, error) < 0) {
        /* Write no end marker, so that the archive is not taken for complete. */
        archive_write_fail(archive);
        return -1;
    }
    return archive_write_close(archive) == ARCHIVE_OK ? 0 : archive_failed(archive, "write", error);
}

/* Closes and opens folders until the stream is in `parts`. `open` lists the open ones. */
static void move_to(FILE *out, struct strings *open, const struct strings *parts, size_t count)
{
    size_t same = 0;

    while (same < open->count && same < count && streq(open->items[same], parts->items[same]))
        same++;
    while (open->count > same) {
        piece_write(out, PIECE_CLOSE, NULL, 0);
        strings_remove(open, open->count - 1);
    }
    while (open->count < count) {
        piece_write_entry(out, PIECE_FOLDER, NULL, parts->items[open->count], NULL);
        strings_add(open, parts->items[open->count]);
    }
}

static int read_data(struct archive *archive, const char *path, int64_t size, FILE *out,
                     struct error *error)
{
    la_ssize_t got;

    while ((got = archive_read_data(archive, piece.data, PIECE_LARGEST)) > 0 && !ferror(out)) {
        /* libarchive follows a sparse map past the size, with zeros for as far as it leads. */
        if (got > size)
            return fail(error, "the archive's '%s' holds more than its header says", path);
        piece_write(out, PIECE_DATA, piece.data, (size_t)got);
        size -= got;
    }
    if (got < 0)
        return archive_failed(archive, "read", error);
    /* libarchive 3.6 gives nothing of a file that is one hole. */
    for (; size > 0 && !ferror(out); size -= PIECE_LARGEST) {
        memset(piece.data, 0, PIECE_LARGEST);
        piece_write(out, PIECE_DATA, piece.data, (size_t)MIN(size, PIECE_LARGEST));
    }
    piece_write(out, PIECE_CLOSE, NULL, 0);
    return 0;
}

/* Returns 1, with an error, if the entry is skipped. */
static int read_entry(struct archive *archive, struct archive_entry *entry, FILE *out,
                      struct strings *open, struct error *error)
{
    AUTO_FREE char *path = path_join("/", archive_entry_pathname(entry) ?: "");
    AUTO(strings_free) struct strings parts = strings_split(path + 1, '/');
    const struct stat *status = archive_entry_stat(entry);
    const char *name = parts.items[parts.count - 1], *linked = archive_entry_hardlink(entry);

    if (!*name)
        return 0;
    if (strings_contain(&parts, "..") || parts.count > COPY_DEEPEST)
        return fail(error, "the archive's '%s' has '..', or lies too deep", path + 1);
    move_to(out, open, &parts, parts.count - 1);
    if (linked) {
        piece_write_entry(out, PIECE_HARD_LINK, status, name, linked + strspn(linked, "/"));
    } else if (S_ISLNK(status->st_mode)) {
        piece_write_entry(out, PIECE_LINK, status, name, archive_entry_symlink(entry) ?: "");
    } else if (S_ISDIR(status->st_mode)) {
        piece_write_entry(out, PIECE_FOLDER, status, name, NULL);
        strings_add(open, name);
    } else if (S_ISREG(status->st_mode)) {
        piece_write_entry(out, PIECE_FILE, status, name, NULL);
        return read_data(archive, path + 1, status->st_size, out, error);
    } else {
        fail(error, "leaving out '%s', which is not a file, a folder or a link", path + 1);
        return 1;
    }
    return 0;
}

static void close_gzip(gzFile *file)
{
    gzclose(*file);
}

/* Uses zlib, since libarchive does not check gzip's checksum. Other data passes unchanged. */
static la_ssize_t read_input(struct archive *archive, void *file, const void **data)
{
    static char block[PIECE_LARGEST];
    int got = gzread(file, block, sizeof(block)), code;

    *data = block;
    gzerror(file, &code);
    if (code == Z_OK)
        return got;
    archive_set_error(archive, EIO, "%s",
                      code == Z_ERRNO ? strerror(errno) : "its gzip data is damaged or cut short");
    return -1;
}

static bool ends_well(struct archive *archive, gzFile file)
{
    const void *unused;
    la_ssize_t got;

    while ((got = read_input(archive, file, &unused)) > 0)
        continue;
    return got == 0;
}

int tar_to_stream(int fd, FILE *out, void (*complain)(const struct error *error),
                  struct error *error)
{
    AUTO(close_gzip) gzFile input = gzdopen(dup(fd), "r");
    AUTO(free_archive) struct archive *archive = archive_read_new();
    AUTO(strings_free) struct strings open = {0};
    struct archive_entry *entry;
    int result = ARCHIVE_EOF, has_gaps = false;

    archive_read_support_format_tar(archive);
    archive_read_support_filter_zstd(archive);
    archive_read_support_filter_xz(archive);
    archive_read_support_filter_bzip2(archive);
    if (!input)
        return fail_errno(error, "cannot read the archive");
    if (archive_read_open(archive, input, NULL, read_input, NULL) != ARCHIVE_OK)
        return archive_failed(archive, "read", error);
    piece_write_entry(out, PIECE_FOLDER, NULL, "top", NULL);
    while (!ferror(out) && ((result = archive_read_next_header(archive, &entry)) == ARCHIVE_OK ||
                            result == ARCHIVE_WARN)) {
        int skipped = read_entry(archive, entry, out, &open, error);

        if (skipped < 0)
            return -1;
        if (skipped)
            complain(error);
        has_gaps |= skipped;
    }
    if (!ferror(out) && (result != ARCHIVE_EOF || !ends_well(archive, input)))
        return archive_failed(archive, "read", error);
    move_to(out, &open, &open, 0);
    piece_write(out, PIECE_CLOSE, NULL, 0);
    piece_write(out, PIECE_END, NULL, 0);
    return has_gaps;
}
