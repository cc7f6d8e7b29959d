#include "cmd/image/tarball.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>
#include <zlib.h>

#include "base/file.h"
#include "base/jobs.h"
#include "base/path.h"
#include "cmd/image/ingest.h"
#include "core/seccomp/parser-jail.h"

enum { PIECE = 1 << 17, PIPE_ROOM = 1 << 20, TAR_BLOCK = 512 };

/* Shared with the decompressing child, and untrusted, since the child may be compromised. */
struct inflation {
    bool failed, finished;
    struct error error;
    struct digest digest;
    uint64_t size;
};

struct outlet {
    int pipe;
    uint64_t size, limit;
    struct sha256_ctx hash;
};

static char piece[PIECE];

static int pass_on(struct outlet *outlet, size_t length, struct error *error)
{
    outlet->size += length;
    if (outlet->size > outlet->limit)
        return ingest_too_large(outlet->limit, error);
    digest_add(&outlet->hash, piece, length);
    return write_all(outlet->pipe, piece, length) < 0 ? fail_errno(error, "cannot pass it on") : 0;
}

/* libarchive does not check gzip's checksum, which is a plain tarball's only integrity check. */
static int inflate_gzip(int fd, struct outlet *outlet, struct error *error)
{
    gzFile file = gzdopen(fd, "r");
    int got, code;

    if (!file || gzbuffer(file, PIECE / 2) < 0)
        return fail(error, "cannot start zlib");
    while ((got = gzread(file, piece, sizeof(piece))) > 0)
        if (pass_on(outlet, (size_t)got, error) < 0)
            return -1;
    const char *text = gzerror(file, &code);

    if (code == Z_OK)
        return 0;
    return fail(error, "its gzip data is damaged or cut short%s", strchr(text + 4, ':') ?: "");
}

static int inflate_other(int fd, struct outlet *outlet, struct error *error)
{
    struct archive *archive = archive_read_new();
    struct archive_entry *entry;
    la_ssize_t got = -1;

    archive_read_support_filter_zstd(archive);
    archive_read_support_filter_xz(archive);
    archive_read_support_filter_bzip2(archive);
    archive_read_support_format_raw(archive);
    archive_read_support_format_empty(archive);
    int result = archive_open_input(archive, &fd);

    if (result == ARCHIVE_OK)
        result = archive_read_next_header(archive, &entry);
    while (result == ARCHIVE_OK && (got = archive_read_data(archive, piece, sizeof(piece))) > 0)
        if (pass_on(outlet, (size_t)got, error) < 0)
            return -1;
    if (result == ARCHIVE_EOF || got == 0)
        return 0;
    return fail(error, "it is damaged or cut short: %s",
                archive_error_string(archive) ?: "cannot decompress it");
}

static _Noreturn void inflate_all(struct inflation *inflation, int fd, int pipe, uint64_t limit)
{
    struct outlet outlet = {.pipe = pipe, .limit = limit};
    char magic[2];
    bool is_gzip = pread(fd, magic, 2, 0) == 2 && memcmp(magic, "\x1f\x8b", 2) == 0;

    digest_start(&outlet.hash);
    inflation->failed =
        parser_jail_enter((int[]){fd, pipe}, 2, &inflation->error) < 0 ||
        (is_gzip ? inflate_gzip : inflate_other)(fd, &outlet, &inflation->error) < 0;
    inflation->digest = digest_finish(&outlet.hash);
    inflation->size = outlet.size;
    inflation->finished = true;
    /* Pad the last block, which `umoci insert` leaves short. */
    if (!inflation->failed)
        write_all(pipe, (char[TAR_BLOCK]){0}, -outlet.size % TAR_BLOCK);
    _exit(EXIT_SUCCESS);
}

/* Prefers the decompressor's error to the parser's, since it is the cause. */
static int fail_with_cause(struct tarball *tarball, struct error *error)
{
    if (tarball->inflation->failed)
        return fail(error, "%.1000s", tarball->inflation->error.text);
    return fail(error, "it is not a whole tar archive: %s",
                *tarball->reader.failure ? tarball->reader.failure : "it is cut short");
}

int tarball_open(struct tarball *tarball, int fd, uint64_t limit, struct error *error)
{
    int ends[2];

    *tarball = (struct tarball){.pipe = -1};
    if (lseek(fd, 0, SEEK_SET) < 0 || pipe2(ends, O_CLOEXEC) < 0)
        return fail_errno(error, "cannot read it");
    fcntl(ends[0], F_SETPIPE_SZ, PIPE_ROOM);
    tarball->pipe = ends[0];
    tarball->inflation = jobs_share(sizeof(*tarball->inflation));
    tarball->child = jobs_fork();
    if (tarball->child == 0) {
        close(ends[0]);
        inflate_all(tarball->inflation, fd, ends[1], limit);
    }
    close_fd(&ends[1]);
    if (tarball->child < 0)
        return fail_errno(error, "cannot start a process");
    return tar_reader_open(&tarball->reader, tarball->pipe, false, error);
}

/* A name that is not ASCII gives ARCHIVE_WARN, and is kept byte for byte. */
int tarball_next(struct tarball *tarball, struct archive_entry **entry, struct error *error)
{
    int result = tar_reader_next(&tarball->reader);

    *entry = tarball->reader.entry;
    if (result == ARCHIVE_EOF)
        return 0;
    if ((result != ARCHIVE_OK && result != ARCHIVE_WARN) || !archive_entry_pathname(*entry))
        return fail_with_cause(tarball, error);
    return 1;
}

int tarball_read(struct tarball *tarball, const void **data, size_t *length, off_t *offset,
                 struct error *error)
{
    int result = tar_reader_piece(&tarball->reader, data, length, offset);

    if (result == ARCHIVE_EOF)
        return 0;
    if (result == ARCHIVE_OK && tarball->inflation->finished &&
        tarball->reader.position + *length > tarball->inflation->size)
        return fail_with_cause(tarball, error);
    return result == ARCHIVE_OK ? 1 : fail_with_cause(tarball, error);
}

int tarball_finish(struct tarball *tarball, bool needs_end_mark, struct digest_text *digest,
                   struct error *error)
{
    while (TEMP_FAILURE_RETRY(read(tarball->pipe, piece, sizeof(piece))) > 0)
        continue;
    if (!tarball->inflation->finished)
        return fail(error, "the process that decompressed it was killed");
    *digest = digest_format(&tarball->inflation->digest);
    uint64_t end = tarball->reader.position;

    if (needs_end_mark && end && end + TAR_BLOCK > tarball->inflation->size)
        return fail_with_cause(tarball, error);
    return tarball->inflation->failed ? fail_with_cause(tarball, error) : 0;
}

void tarball_close(struct tarball *tarball)
{
    if (tarball->child > 0) {
        kill(tarball->child, SIGKILL);
        TEMP_FAILURE_RETRY(waitpid(tarball->child, NULL, 0));
    }
    if (tarball->inflation)
        munmap(tarball->inflation, sizeof(*tarball->inflation));
    tar_reader_close(&tarball->reader);
    close_fd(&tarball->pipe);
    *tarball = (struct tarball){.pipe = -1};
}

char *tarball_path(const char *name)
{
    AUTO_FREE char *clean = path_join("/", name);

    return strstr(clean, "/../") || streq(path_name(clean), "..") ? NULL : xstrdup(clean + 1);
}
