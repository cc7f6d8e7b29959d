/* Clearing up after crashes. Every run does this, so a live sandbox costs only three system
 * calls: its record is not read, and its name is not tried. */

#include "base/file.h"
#include "cgroup/cgroup.h"
#include "state/folder.h"
#include "state/lock.h"
#include "state/record-text.h"

static void sweep_name(const struct state *state, const char *name, const struct record *own)
{
    AUTO_FREE char *file = name ? lock_of_name(name) : NULL;

    /* The caller may have taken over the name of a dead run. */
    if (!file || (own && own->name_file && streq(file, own->name_file)))
        return;
    AUTO_CLOSE int lock = lock_adopt(state, file);

    if (lock >= 0)
        state_remove_file(state, file);
}

/* Returns whether all that a dead sandbox held is gone. */
static bool release_holdings(const struct state *state, const char *id, const struct record *own)
{
    AUTO(holdings_free) struct holdings holdings = record_text_holdings(state, id);
    bool gone = true;

    sweep_name(state, holdings.name, own);
    for (size_t i = 0; i < holdings.cgroups.count; i++)
        gone &= cgroup_remove_stale(holdings.cgroups.items[i], id);
    return gone;
}

static void sweep_sandbox(const struct state *state, const char *id, const struct record *own)
{
    if (own && streq(id, own->id))
        return;
    struct file_name lock_file = sandbox_file(id, LOCK_SUFFIX);
    AUTO_CLOSE int lock = lock_adopt(state, lock_file.text);

    /* The record is the only trace of a cgroup, so it stays while one is busy. */
    if (lock < 0 || !release_holdings(state, id, own))
        return;
    state_remove_file(state, sandbox_file(id, DRAFT_SUFFIX).text);
    state_remove_file(state, sandbox_file(id, SOCKET_SUFFIX).text);
    state_remove_file(state, sandbox_file(id, RECORD_SUFFIX).text);
    state_remove_file(state, lock_file.text);
}

static bool is_sandbox_file(const char *file)
{
    const char *suffix = after_id(file);

    return suffix && (streq(suffix, LOCK_SUFFIX) || streq(suffix, RECORD_SUFFIX) ||
                      streq(suffix, DRAFT_SUFFIX) || streq(suffix, SOCKET_SUFFIX));
}

void state_sweep(struct state *state, const struct record *own)
{
    AUTO(strings_free) struct strings files = {0};
    char id[SANDBOX_ID_LENGTH + 1] = "";

    if (state_files(state, &files) < 0 || files.count == 0)
        return;
    /* Sorting puts the files of one sandbox together, so that each sandbox is tried once. */
    strings_sort(&files);
    for (size_t i = 0; i < files.count; i++) {
        const char *file = files.items[i];

        if (is_sandbox_file(file) && strncmp(file, id, SANDBOX_ID_LENGTH) != 0) {
            memcpy(id, file, SANDBOX_ID_LENGTH);
            sweep_sandbox(state, id, own);
        } else if (!own) {
            /* Tools other than runners can afford to try every name, in case a
             * record is damaged. */
            AUTO_FREE char *name = name_of_lock(file);

            sweep_name(state, name, NULL);
        }
    }
}
