/* The output of a detached sandbox: the files log.N in ID.kept (kept.h). Only the last two are
 * kept. Each is a series of pieces: a byte for the stream, three for the length, and the data. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

enum { JOURNAL_LONGEST_PIECE = 1 << 16 };

struct journal {
    int folder; /* not owned */
    int fd;
    uint64_t number, size, cap;
};

/* `cap` is on both files together; 0 for none. Returns -1 with errno. */
int journal_open(struct journal *log, int folder, uint64_t cap);

/* What cannot be written is lost: a full disk must not stop the program. */
void journal_write(struct journal *log, int stream, const char *data, size_t length);

struct journal_reader {
    int folder; /* not owned */
    int fd;
    uint64_t number;
    off_t offset;
    bool has_gap; /* since the last piece; for the caller to clear */

    int stream;
    size_t length;
    char data[JOURNAL_LONGEST_PIECE];
};

void journal_reader_open(struct journal_reader *reader, int folder);

/* Returns false if there is no more for now. */
bool journal_reader_next(struct journal_reader *reader);
