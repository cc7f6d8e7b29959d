#include "state/journal.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <sys/param.h>
#include <sys/uio.h>
#include <unistd.h>

#include "base/file.h"
#include "state/folder.h"

#define PREFIX "log."

enum { HEADER = 4, SMALLEST_FILE = 256 };

static char *name_of(uint64_t number)
{
    return xasprintf(PREFIX "%" PRIu64, number);
}

static int begin_file(struct journal *log, uint64_t number)
{
    AUTO_FREE char *name = name_of(number), *oldest = name_of(number - 2);

    unlinkat(log->folder, oldest, 0);
    int fd = state_create_file(&(struct state){.fd = log->folder}, name, O_WRONLY | O_EXCL);

    if (fd < 0)
        return -1;
    close_fd(&log->fd);
    log->fd = fd;
    log->number = number;
    log->size = 0;
    return 0;
}

int journal_open(struct journal *log, int folder, uint64_t cap)
{
    *log = (struct journal){.folder = folder, .fd = -1, .cap = cap};
    return begin_file(log, 1);
}

void journal_write(struct journal *log, int stream, const char *data, size_t length)
{
    uint64_t most = log->cap ? MAX(log->cap / 2, SMALLEST_FILE) : UINT64_MAX;

    while (length) {
        if (log->size + HEADER >= most && begin_file(log, log->number + 1) < 0)
            return;
        size_t part = MIN(MIN(length, JOURNAL_LONGEST_PIECE), most - log->size - HEADER);
        unsigned char header[HEADER] = {stream, part >> 16, part >> 8 & 0xff, part & 0xff};
        struct iovec parts[] = {{header, HEADER}, {(void *)data, part}};

        if (pwritev(log->fd, parts, 2, (off_t)log->size) != (ssize_t)(HEADER + part)) {
            (void)!ftruncate(log->fd, (off_t)log->size);
            return;
        }
        log->size += HEADER + part;
        data += part;
        length -= part;
    }
}

void journal_reader_open(struct journal_reader *reader, int folder)
{
    reader->folder = folder;
    reader->fd = -1;
    reader->number = 0;
    reader->has_gap = false;
}

/* The number of the oldest log file after the current one, or 0. */
static uint64_t find_next(const struct journal_reader *reader)
{
    AUTO(strings_free) struct strings files = list_folder(reader->folder, ".");
    uint64_t next = 0;

    for (size_t i = 0; i < files.count; i++) {
        uint64_t number = strtoull(after_prefix(files.items[i], PREFIX) ?: "", NULL, 10);

        if (number > reader->number && (!next || number < next))
            next = number;
    }
    return next;
}

static bool read_piece(struct journal_reader *reader)
{
    unsigned char header[HEADER];

    if (pread(reader->fd, header, HEADER, reader->offset) != HEADER)
        return false;
    reader->stream = header[0];
    reader->length =
        MIN((size_t)header[1] << 16 | header[2] << 8 | header[3], JOURNAL_LONGEST_PIECE);
    if (pread(reader->fd, reader->data, reader->length, reader->offset + HEADER) !=
        (ssize_t)reader->length)
        return false;
    reader->offset += HEADER + (off_t)reader->length;
    return true;
}

bool journal_reader_next(struct journal_reader *reader)
{
    while (!read_piece(reader)) {
        uint64_t next = find_next(reader);

        /* Read once more: the current file is known to be complete only now that a next exists. */
        if (!next || read_piece(reader))
            return next != 0;
        AUTO_FREE char *name = name_of(next);

        close_fd(&reader->fd);
        reader->fd = openat(reader->folder, name, O_RDONLY | STATE_OPEN_FLAGS);
        reader->has_gap |= next != reader->number + 1 || reader->fd < 0;
        reader->number = next;
        reader->offset = 0;
    }
    return true;
}
