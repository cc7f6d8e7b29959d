#include "changes/tar-reader.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/param.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/file.h"
#include "base/jobs.h"
#include "core/seccomp/parser-jail.h"

enum { LONGEST_PAYLOAD = 1 << 17, PIPE_ROOM = 1 << 20, MOST_XATTRS = 256 };

enum frame_type {
    FRAME_FAILURE, /* with the text */
    /* An entry starts with some of these, each with a text. FRAME_XATTR has NAME, NUL, VALUE. */
    FRAME_PATH,
    FRAME_HARD_LINK,
    FRAME_LINK,
    FRAME_XATTR,
    FRAME_ENTRY, /* then this, with struct entry_facts */
    FRAME_DATA,
    FRAME_END_OF_DATA,
    FRAME_END,
};

struct frame {
    uint32_t type, length;
    int64_t offset; /* of data, in its file */
    uint64_t position;
};

struct entry_facts {
    int64_t size, uid, gid, seconds, nanoseconds;
    uint32_t mode;
    uint16_t is_sparse, has_warning;
};

static void send_frame(FILE *out, struct frame frame, const void *payload, size_t length)
{
    frame.length = (uint32_t)MIN(length, LONGEST_PAYLOAD);
    if (fwrite_unlocked(&frame, sizeof(frame), 1, out) != 1 ||
        fwrite_unlocked(payload, 1, frame.length, out) != frame.length)
        _exit(EXIT_FAILURE);
}

/* send_frame() may truncate the text, but what is left is still far too long for a path. */
static void send_text(FILE *out, enum frame_type type, const char *text)
{
    if (text)
        send_frame(out, (struct frame){.type = type}, text, strlen(text));
}

static void send_xattrs(FILE *out, struct archive_entry *entry)
{
    static char both[LONGEST_PAYLOAD];
    const char *name;
    const void *value;
    size_t size;

    archive_entry_xattr_reset(entry);
    while (archive_entry_xattr_next(entry, &name, &value, &size) == ARCHIVE_OK) {
        const size_t start = strlen(name) + 1;

        /* Linux would refuse an attribute this large anyway. */
        if (start > sizeof(both) || size > sizeof(both) - start)
            continue;
        memcpy(mempcpy(both, name, start), value, size);
        send_frame(out, (struct frame){.type = FRAME_XATTR}, both, start + size);
    }
}

static int send_entry(FILE *out, struct archive *tar, struct archive_entry *entry, bool has_warning)
{
    const struct entry_facts facts = {archive_entry_size(entry),
                                      archive_entry_uid(entry),
                                      archive_entry_gid(entry),
                                      archive_entry_mtime(entry),
                                      archive_entry_mtime_nsec(entry),
                                      archive_entry_mode(entry),
                                      archive_entry_sparse_count(entry) > 0,
                                      has_warning};
    const void *data;
    size_t length;
    la_int64_t offset;
    int result;

    send_text(out, FRAME_PATH, archive_entry_pathname(entry));
    send_text(out, FRAME_HARD_LINK, archive_entry_hardlink(entry));
    send_text(out, FRAME_LINK, archive_entry_symlink(entry));
    send_xattrs(out, entry);
    send_frame(out, (struct frame){.type = FRAME_ENTRY}, &facts, sizeof(facts));
    while ((result = archive_read_data_block(tar, &data, &length, &offset)) == ARCHIVE_OK)
        for (size_t sent = 0; sent < length; sent += LONGEST_PAYLOAD) {
            const struct frame frame = {FRAME_DATA, .offset = (int64_t)((uint64_t)offset + sent),
                                        .position = (uint64_t)archive_filter_bytes(tar, 0) + sent};

            send_frame(out, frame, (const char *)data + sent, length - sent);
        }
    if (result == ARCHIVE_EOF)
        send_frame(out, (struct frame){.type = FRAME_END_OF_DATA}, "", 0);
    return result == ARCHIVE_EOF ? 0 : -1;
}

/* libarchive's own reader calls fstat(), which glibc implements with a call that takes a path. */
static la_ssize_t read_input(struct archive *tar, void *fd, const void **data)
{
    static char block[LONGEST_PAYLOAD];
    ssize_t got = TEMP_FAILURE_RETRY(read(*(int *)fd, block, sizeof(block)));

    *data = block;
    if (got < 0)
        archive_set_error(tar, errno, "%s", strerror(errno));
    return got;
}

int archive_open_input(struct archive *archive, int *fd)
{
    return archive_read_open(archive, fd, NULL, read_input, NULL);
}

static void send_archive(FILE *out, int fd, bool is_compressed)
{
    struct archive *tar = archive_read_new();
    struct archive_entry *entry;

    archive_read_support_format_tar(tar);
    archive_read_support_format_empty(tar);
    if (is_compressed) {
        archive_read_support_filter_gzip(tar);
        archive_read_support_filter_zstd(tar);
    }
    int result = archive_open_input(tar, &fd) == ARCHIVE_OK ? ARCHIVE_OK : ARCHIVE_FATAL;

    while (result == ARCHIVE_OK) {
        result = archive_read_next_header(tar, &entry);
        if (result == ARCHIVE_OK || result == ARCHIVE_WARN)
            result = send_entry(out, tar, entry, result == ARCHIVE_WARN) < 0 ? ARCHIVE_FATAL
                                                                             : ARCHIVE_OK;
    }
    if (result == ARCHIVE_EOF)
        send_frame(
            out, (struct frame){FRAME_END, .position = (uint64_t)archive_read_header_position(tar)},
            "", 0);
    else
        send_text(out, FRAME_FAILURE, archive_error_string(tar) ?: "");
}

static _Noreturn void parse(int fd, int pipe, bool is_compressed)
{
    static char buffer[LONGEST_PAYLOAD / 2];
    FILE *out = fdopen(pipe, "w");
    struct error error;

    if (!out || setvbuf(out, buffer, _IOFBF, sizeof(buffer)) != 0)
        _exit(EXIT_FAILURE);
    if (parser_jail_enter((int[]){fd, pipe}, 2, &error) < 0)
        send_text(out, FRAME_FAILURE, error.text);
    else
        send_archive(out, fd, is_compressed);
    _exit(fflush(out) == 0 ? EXIT_SUCCESS : EXIT_FAILURE);
}

int tar_reader_open(struct tar_reader *reader, int fd, bool is_compressed, struct error *error)
{
    int ends[2];

    *reader = (struct tar_reader){.payload = xcalloc(LONGEST_PAYLOAD + 1, 1),
                                  .entry = archive_entry_new()};
    if (!reader->entry || pipe2(ends, O_CLOEXEC) < 0)
        return fail_errno(error, "cannot read it");
    fcntl(ends[0], F_SETPIPE_SZ, PIPE_ROOM);
    reader->child = jobs_fork();
    if (reader->child == 0)
        parse(fd, ends[1], is_compressed);
    close_fd(&ends[1]);
    reader->frames = reader->child < 0 ? NULL : fdopen(ends[0], "r");
    if (reader->frames)
        return 0;
    close_fd(&ends[0]);
    return fail_errno(error, "cannot start a process");
}

/* A frame that cannot be read is returned as a FRAME_FAILURE. */
static struct frame receive(struct tar_reader *reader)
{
    struct frame frame;
    const bool is_whole =
        fread_unlocked(&frame, sizeof(frame), 1, reader->frames) == 1 &&
        frame.length <= LONGEST_PAYLOAD &&
        fread_unlocked(reader->payload, 1, frame.length, reader->frames) == frame.length;

    if (!is_whole)
        frame = (struct frame){.type = FRAME_FAILURE};
    reader->payload[frame.length] = '\0';
    reader->position = frame.position;
    if (frame.type == FRAME_FAILURE && !*reader->failure)
        snprintf(reader->failure, sizeof(reader->failure), "%.250s",
                 is_whole ? reader->payload : "the process that read it has died");
    return frame;
}

int tar_reader_piece(struct tar_reader *reader, const void **data, size_t *length, int64_t *offset)
{
    const struct frame frame =
        reader->is_in_data ? receive(reader) : (struct frame){.type = FRAME_END_OF_DATA};

    *data = reader->payload;
    *length = frame.type == FRAME_DATA ? frame.length : 0;
    *offset = frame.offset;
    reader->is_in_data = frame.type != FRAME_END_OF_DATA;
    return frame.type == FRAME_DATA ? ARCHIVE_OK : reader->is_in_data ? ARCHIVE_FATAL : ARCHIVE_EOF;
}

static int take_facts(struct tar_reader *reader)
{
    struct entry_facts facts;

    memcpy(&facts, reader->payload, sizeof(facts));
    archive_entry_set_size(reader->entry, facts.size);
    archive_entry_set_uid(reader->entry, facts.uid);
    archive_entry_set_gid(reader->entry, facts.gid);
    archive_entry_set_mtime(reader->entry, facts.seconds, facts.nanoseconds);
    archive_entry_set_mode(reader->entry, facts.mode);
    reader->is_sparse = facts.is_sparse;
    reader->is_in_data = true;
    return facts.has_warning ? ARCHIVE_WARN : ARCHIVE_OK;
}

static void take_xattr(struct tar_reader *reader, size_t length)
{
    const size_t start = strlen(reader->payload) + 1;

    if (start <= length && archive_entry_xattr_count(reader->entry) < MOST_XATTRS)
        archive_entry_xattr_add_entry(reader->entry, reader->payload, reader->payload + start,
                                      length - start);
}

int tar_reader_next(struct tar_reader *reader)
{
    const void *data;
    size_t length;
    int64_t offset;

    while (reader->is_in_data)
        if (tar_reader_piece(reader, &data, &length, &offset) == ARCHIVE_FATAL)
            return ARCHIVE_FATAL;
    archive_entry_clear(reader->entry);
    for (;;) {
        const struct frame frame = receive(reader);

        if (frame.type == FRAME_PATH)
            archive_entry_copy_pathname(reader->entry, reader->payload);
        else if (frame.type == FRAME_HARD_LINK)
            archive_entry_copy_hardlink(reader->entry, reader->payload);
        else if (frame.type == FRAME_LINK)
            archive_entry_copy_symlink(reader->entry, reader->payload);
        else if (frame.type == FRAME_XATTR)
            take_xattr(reader, frame.length);
        else if (frame.type == FRAME_ENTRY && frame.length == sizeof(struct entry_facts))
            return take_facts(reader);
        else
            return frame.type == FRAME_END ? ARCHIVE_EOF : ARCHIVE_FATAL;
    }
}

void tar_reader_close(struct tar_reader *reader)
{
    if (reader->child > 0) {
        kill(reader->child, SIGKILL);
        TEMP_FAILURE_RETRY(waitpid(reader->child, NULL, 0));
    }
    if (reader->frames)
        fclose(reader->frames);
    if (reader->entry)
        archive_entry_free(reader->entry);
    free(reader->payload);
    *reader = (struct tar_reader){0};
}
