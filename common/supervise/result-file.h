/* A file of results that the sandbox cannot forge, even if it lies in a writable grant.
 *
 * Its folder is opened before the run, and it is put in place by rename after every process
 * has ended. A stream, such as /dev/stdout or a FIFO, is opened before and simply written. */
#pragma once

#include <sys/types.h>

#include "base/error.h"

struct result_file {
    const char *path;
    int folder, stream; /* at most one is open */
    mode_t folder_mode;
};

#define RESULT_FILE_CLOSED ((struct result_file){.folder = -1, .stream = -1})

int result_file_open(struct result_file *file, const char *path, struct error *error);

/* Does nothing if the file is not open. `id` makes the temporary name. */
int result_file_publish(struct result_file *file, const char *id, const char *text,
                        struct error *error);
