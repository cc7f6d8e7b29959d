/* A file or a tree on its way into or out of a sandbox.
 *
 * It is one entry and then PIECE_END. An entry is a link; a PIECE_FILE, its PIECE_DATA and a
 * PIECE_CLOSE; or a PIECE_FOLDER, its entries and a PIECE_CLOSE. A name has no slash, so a stream
 * cannot say where it is to go. Both ends are one build, so the header is sent as a raw struct. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <sys/stat.h>

#include "base/error.h"

enum { PIECE_LARGEST = 1 << 16, COPY_DEEPEST = 256 };

enum piece_type {
    PIECE_FOLDER,    /* a name */
    PIECE_FILE,      /* a name */
    PIECE_LINK,      /* a name, NUL, and its target */
    PIECE_HARD_LINK, /* the same, with a path from the top; only ever sent into a sandbox */
    PIECE_DATA,
    PIECE_CLOSE,
    PIECE_END,
};

struct piece_header {
    uint32_t type, mode, length;
    uint32_t nanoseconds; /* UTIME_OMIT for a folder that is only an implied parent */
    int64_t seconds, size;
};

struct piece {
    struct piece_header header;
    char data[PIECE_LARGEST + 1]; /* with a NUL after it */
    const char *target;           /* of a link */
};

/* A failure shows in ferror(out). `status` and `target` may be NULL. */
void piece_write(FILE *out, enum piece_type type, const void *data, size_t length);
void piece_write_entry(FILE *out, enum piece_type type, const struct stat *status, const char *name,
                       const char *target);

/* Checks the lengths and the name. `error->number` is EPIPE if the stream was cut short. */
int piece_read(FILE *in, struct piece *piece, struct error *error);

/* Sets the error for a piece that is out of place, and returns -1. */
int piece_refuse(struct error *error);

/* pack.c: writes the file or tree `name` in `folder`; `follow` applies only to `name` itself. Skips
 * what cannot be read, and returns how often it called `on_error`. `title` is for messages. */
unsigned copy_pack(FILE *out, int folder, const char *name, const char *title, bool follow,
                   void (*on_error)(const struct error *error));

/* unpack.c: makes the entry as `destination`, or as `name` inside it if it is a folder. A `name` of
 * "." stands for the folder itself. On the host, no link is followed, not even in `destination`. */
int copy_unpack(FILE *in, const char *destination, const char *name, bool on_host,
                struct error *error);
