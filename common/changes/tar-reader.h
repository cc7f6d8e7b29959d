/* Reading a hostile tar archive. libarchive runs in a child, in the jail of
 * core/seccomp/parser-jail.h, and sends each entry and its data as frames of bounded length. The
 * frames are untrusted too. */
#pragma once

#include <archive.h>
#include <archive_entry.h>
#include <stdbool.h>
#include <stdio.h>

#include "base/error.h"

struct tar_reader {
    pid_t child;
    FILE *frames;
    char *payload; /* of the last frame */
    bool is_in_data;

    struct archive_entry *entry;
    bool is_sparse;    /* `entry` is a sparse file */
    uint64_t position; /* in the tar: the offset of the last piece, or finally of the end marker */
    char failure[256]; /* after ARCHIVE_FATAL */
};

/* `is_compressed` allows gzip and zstd. The caller keeps `fd`, whose offset shows the progress. */
int tar_reader_open(struct tar_reader *reader, int fd, bool is_compressed, struct error *error);

/* As archive_read_next_header(), into `entry`, and as archive_read_data_block(). */
int tar_reader_next(struct tar_reader *reader);
int tar_reader_piece(struct tar_reader *reader, const void **data, size_t *length, int64_t *offset);

/* Accepts a zeroed reader too. */
void tar_reader_close(struct tar_reader *reader);

/* Like archive_read_open_fd(), for a process in the parser's jail. */
int archive_open_input(struct archive *archive, int *fd);
