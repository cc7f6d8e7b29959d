/* The supervisor's side of --cow: where the layers lie (layers.c), and saving them (save.c). */
#pragma once

#include "changes/collect.h"
#include "store/caches.h"
#include "supervise/disk-meter.h"
#include "supervise/result-file.h"

struct layers {
    struct stored stored; /* with a `path` if they have an entry in the store */
    struct result_file archive;
    struct disk_meter meter;
    struct kept_caches caches;
    struct disk_meter cache_meter;
    pid_t saver;     /* or 0: saves layers that lie in memory, if the runner is killed */
    int parent_pipe; /* the runner's end of the parent pipe to that process */
};

#define LAYERS_NONE                                                                                \
    ((struct layers){STORED_NONE, RESULT_FILE_CLOSED, .meter.next_sample = NEVER,                  \
                     .caches = KEPT_CACHES_NONE, .cache_meter.next_sample = NEVER,                 \
                     .parent_pipe = -1})
