/* A file of results that the sandbox cannot forge, even if it lies in a writable grant.
 *
 * Its folder is opened before the run, and the file is put in place by rename after every process
 * has ended. A stream, such as /dev/stdout or a FIFO, is opened before and simply written. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

#include "base/atomic-file.h"
#include "base/error.h"
#include "state/entry.h"

struct result_file {
    const char *path;
    int folder, stream; /* only one is open */
    mode_t folder_mode;

    /* Sync the file; and after a failure, keep the old file if nothing has changed it. */
    bool is_precious;
    char stamp[SEAL_SIZE]; /* of the old file */

    struct atomic_file draft; /* in the folder, once it is begun */
};

#define RESULT_FILE_CLOSED ((struct result_file){.folder = -1, .stream = -1, .draft.fd = -1})

int result_file_open(struct result_file *file, const char *path, struct error *error);

/* Returns the descriptor to write to, which result_file_finish() closes. */
int result_file_begin(struct result_file *file, struct error *error);

/* Puts the file in place if it is `whole`. If not, returns -1 and leaves the error as it is. */
int result_file_finish(struct result_file *file, bool whole, struct error *error);

/* Begins, writes and finishes the file. Does nothing if it is not open. */
int result_file_publish(struct result_file *file, const char *text, struct error *error);
