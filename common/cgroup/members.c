#include "cgroup/members.h"

#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/pidfd.h>

#include "base/file.h"
#include "base/tree.h"
#include "cgroup/place.h"

/* How many pidfds are open at once. */
enum { BATCH = 256 };

static int collect(const struct tree_entry *entry, unsigned char type, void *pids)
{
    if (entry->depth && type != DT_DIR)
        return TREE_SKIP;
    AUTO_FREE char *text = read_control(entry->path, "cgroup.procs");

    /* A process outside our PID namespace shows as 0. */
    for (char *rest = text, *pid; (pid = strsep(&rest, "\n"));)
        if (*pid && !streq(pid, "0"))
            strings_add(pids, pid);
    return TREE_DESCEND;
}

/* A cgroup may be removed at any time. */
static int ignore_error(const struct tree_entry *entry, int number, void *context)
{
    (void)entry, (void)number, (void)context;
    return 0;
}

struct strings members_list(const char *folder)
{
    struct strings pids = {0};

    tree_walk(AT_FDCWD, folder, &(struct tree_visitor){UINT_MAX, collect, ignore_error, &pids});
    return pids;
}

/* A pid that is listed both before and after pidfd_open() has not been reused by an outsider. */
static void signal_batch(const char *folder, char *const *pids, int signal)
{
    int pidfds[BATCH];
    size_t count = 0;

    for (; count < BATCH && pids[count]; count++)
        pidfds[count] = pidfd_open((pid_t)strtol(pids[count], NULL, 10), 0);
    AUTO(strings_free) struct strings still = members_list(folder);

    for (size_t i = 0; i < count; i++) {
        if (pidfds[i] >= 0 && strings_contain(&still, pids[i]))
            pidfd_send_signal(pidfds[i], signal, NULL, 0);
        close_fd(&pidfds[i]);
    }
}

static int ask_freezer(const char *folder, bool frozen)
{
    if (has_control(folder, "freezer.state"))
        return write_control(folder, "freezer.state", frozen ? "FROZEN" : "THAWED");
    return write_control(folder, "cgroup.freeze", frozen ? "1" : "0");
}

void members_signal(const char *folder, int signal)
{
    struct error ignored;

    if (signal == SIGKILL && write_control(folder, "cgroup.kill", "1") == 0)
        return;
    /* Freeze first, so that no member can fork a child that escapes the signal. */
    if (signal == SIGKILL)
        members_freeze(folder, true, &ignored);
    AUTO(strings_free) struct strings pids = members_list(folder);

    for (size_t first = 0; first < pids.count; first += BATCH)
        signal_batch(folder, pids.items + first, signal);
    if (signal == SIGKILL)
        ask_freezer(folder, false);
}

bool members_frozen(const char *folder)
{
    AUTO_FREE char *state =
        read_control(folder, "freezer.state") ?: read_control(folder, "cgroup.events");

    return state && (streq(state, "FROZEN\n") || strstr(state, "frozen 1"));
}

int members_freeze(const char *folder, bool frozen, struct error *error)
{
    const char *verb = frozen ? "freeze" : "thaw";
    usec_t pause = 0;

    /* v1 may miss a task that was just forking, and has to be asked again. */
    do {
        if (ask_freezer(folder, frozen) < 0)
            return fail_errno(error, "cannot %s the cgroup '%s'", verb, folder);
        if (members_frozen(folder) == frozen)
            return 0;
    } while (back_off(&pause));
    ask_freezer(folder, false);
    return fail(error, "the cgroup '%s' does not %s", folder, verb);
}
