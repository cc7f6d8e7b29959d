/* Clearing up after crashes. A live sandbox or name costs three system calls. */
#include <stdlib.h>

#include "base/file.h"
#include "cgroup/cgroup.h"
#include "state/folder.h"
#include "state/lock.h"
#include "state/record-text.h"

static bool remove_cgroups(const struct state *state, const char *id)
{
    AUTO(strings_free) struct strings cgroups = record_text_cgroups(state, id);
    bool gone = true;

    for (size_t i = 0; i < cgroups.count; i++)
        gone &= cgroup_remove_stale(cgroups.items[i], id);
    return gone;
}

static void sweep_sandbox(const struct state *state, const char *id)
{
    struct file_name lock_file = sandbox_file(id, LOCK_SUFFIX);
    AUTO_CLOSE int lock = lock_adopt(state, lock_file.text);

    /* The record is the only trace of a cgroup, so it stays while one is busy. */
    if (lock < 0 || !remove_cgroups(state, id))
        return;
    state_remove_file(state, sandbox_file(id, DRAFT_SUFFIX).text);
    state_remove_file(state, sandbox_file(id, RECORD_SUFFIX).text);
    state_remove_file(state, lock_file.text);
}

static void sweep_name(const struct state *state, const char *file)
{
    AUTO_CLOSE int lock = lock_adopt(state, file);

    if (lock >= 0)
        state_remove_file(state, file);
}

static bool is_sandbox_file(const char *file)
{
    const char *suffix = after_id(file);

    return suffix && (streq(suffix, LOCK_SUFFIX) || streq(suffix, RECORD_SUFFIX) ||
                      streq(suffix, DRAFT_SUFFIX));
}

static bool is_own(const struct record *own, const char *file)
{
    return own && (after_prefix(file, own->id) || (own->name_file && streq(file, own->name_file)));
}

static int compare_files(const void *a, const void *b)
{
    return strcmp(*(char *const *)a, *(char *const *)b);
}

void state_sweep(struct state *state, const struct record *own)
{
    AUTO(strings_free) struct strings files = {0};
    char id[SANDBOX_ID_LENGTH + 1] = "";

    if (state_files(state, &files) < 0 || files.count == 0)
        return;
    /* In order, the files of one sandbox lie together, and it is tried once. */
    qsort(files.items, files.count, sizeof(*files.items), compare_files);
    for (size_t i = 0; i < files.count; i++) {
        const char *file = files.items[i];
        AUTO_FREE char *name = name_of_lock(file);

        if (is_own(own, file))
            continue;
        if (name) {
            sweep_name(state, file);
        } else if (is_sandbox_file(file) && strncmp(file, id, SANDBOX_ID_LENGTH) != 0) {
            memcpy(id, file, SANDBOX_ID_LENGTH);
            sweep_sandbox(state, id);
        }
    }
}
