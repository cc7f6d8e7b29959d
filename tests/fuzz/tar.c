#include <archive_entry.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "fuzz.h"

enum { BLOCK = 512, CHECKSUM = 148, CHECKSUM_LENGTH = 8, MAGIC = 257 };

struct archive *tar_begin(int fd)
{
    struct archive *tar = archive_write_new();

    archive_write_set_format_pax_restricted(tar);
    archive_write_set_bytes_per_block(tar, 0);
    require(archive_write_open_fd(tar, fd) == ARCHIVE_OK);
    return tar;
}

static mode_t type_of(char letter)
{
    static const char letters[] = "dlpc";
    static const mode_t types[] = {AE_IFDIR, AE_IFLNK, AE_IFIFO, AE_IFCHR};
    const char *found = memchr(letters, letter, COUNT(types));

    return found ? types[found - letters] : AE_IFREG;
}

void tar_add(struct archive *tar, char type, mode_t mode, const char *path, const char *rest)
{
    struct archive_entry *entry = archive_entry_new();
    size_t size = type == '-' ? strlen(rest) : 0;

    archive_entry_set_mode(entry, type_of(type) | (mode & ALLPERMS));
    archive_entry_set_pathname(entry, path);
    archive_entry_set_size(entry, (la_int64_t)size);
    if (type == 'l')
        archive_entry_set_symlink(entry, rest);
    else if (type == 'h')
        archive_entry_set_hardlink(entry, rest);
    else if ((type == 'x' || type == 'd') && *rest)
        archive_entry_xattr_add_entry(entry, rest, "y", 1);
    if (archive_write_header(tar, entry) >= ARCHIVE_WARN && size)
        archive_write_data(tar, rest, size);
    archive_entry_free(entry);
}

static int follow_script(char *script)
{
    int fd = scratch_file("", 0);
    struct archive *tar = tar_begin(fd);

    for (char *line; (line = strsep(&script, "\n"));) {
        const char *type = strsep(&line, " "), *mode = strsep(&line, " ");
        const char *path = strsep(&line, " ");

        if (path && *path && *type != '#')
            tar_add(tar, *type, (mode_t)strtoul(mode, NULL, 8), path, line ?: "");
    }
    archive_write_free(tar);
    require(lseek(fd, 0, SEEK_SET) == 0);
    return fd;
}

static void repair_checksum(char *header)
{
    unsigned sum = 0;

    memset(header + CHECKSUM, ' ', CHECKSUM_LENGTH);
    for (size_t i = 0; i < BLOCK; i++)
        sum += (unsigned char)header[i];
    snprintf(header + CHECKSUM, CHECKSUM_LENGTH, "%06o", sum);
}

int tar_of_input(const char *data, size_t size)
{
    AUTO_FREE char *copy = memcpy(xcalloc(size + 1, 1), data, size);

    if (*copy == '#')
        return follow_script(copy);
    for (size_t at = 0; at + BLOCK <= size; at += BLOCK)
        if (after_prefix(copy + at + MAGIC, "ustar"))
            repair_checksum(copy + at);
    return scratch_file(copy, size);
}
