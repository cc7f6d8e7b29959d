/* Pausing a sandbox: by freezing its cgroup if that is v2's, and else by stopping its processes.
 * v1's freezer would keep them from dying with their runner. */
#include "cgroup/members.h"
#include "supervise/supervisor.h"

/* A process's own timer can continue it, and a process that was forking can be missed. */
#define STOP_AGAIN (100 * MILLISECOND)

int pause_set(struct supervisor *supervisor, bool paused, struct error *error)
{
    const char *folder = cgroup_unified_path(supervisor->cgroup);

    if (paused == supervisor->paused)
        return 0;
    if (paused && (supervisor->limited || supervisor->end_requested))
        return fail(error, "the sandbox is ending");
    if (folder && members_freeze(folder, paused, error) < 0)
        return -1;
    if (!folder) {
        /* So that the runner does not mistake the stop for job control, and stop too. */
        sigaddset(&supervisor->requested, SIGSTOP);
        jail_request(&supervisor->jail, REQUEST_PAUSE, paused);
    }
    supervisor->paused = paused;
    supervisor->stop_again_at = paused && !folder ? deadline_in(STOP_AGAIN) : NEVER;
    record_set_paused(supervisor->record, paused);
    return 0;
}

void pause_keep(struct supervisor *supervisor)
{
    if (now() < supervisor->stop_again_at)
        return;
    jail_request(&supervisor->jail, REQUEST_PAUSE, true);
    supervisor->stop_again_at = deadline_in(STOP_AGAIN);
}

void pause_end(struct supervisor *supervisor)
{
    struct error ignored;

    pause_set(supervisor, false, &ignored);
}
