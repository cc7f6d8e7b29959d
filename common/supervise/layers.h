/* The supervisor's side of --cow: where the layers lie, and what becomes of them. */
#pragma once

#include "changes/collect.h"
#include "jail/jail.h"
#include "state/scratch.h"
#include "supervise/result-file.h"

enum { MOST_CHANGES = 1000 };

/* The first changes, for the report. */
struct change_list {
    size_t count;
    bool truncated;
    struct listed_change {
        enum change_op op;
        const char *path;
    } items[MOST_CHANGES];
    size_t used;
    char text[1 << 20];
};

struct layers {
    struct timespec began;
    struct scratch_folder on_disk;
    struct result_file archive;
};

/* Opens the file of --changes, and chooses the plan's `layer_folder`. Its identity must be
 * final. */
int layers_prepare(struct layers *layers, const struct policy *policy, const char *id,
                   struct jail_plan *plan, struct error *error);

/* After the last process: saves the changes, lists them if there is to be a report, and discards
 * the layers. `*list` may be left NULL. */
int layers_finish(struct layers *layers, const struct jail_plan *plan, const char *id,
                  int handles[HANDLE_COUNT], const struct change_list **list, struct error *error);
