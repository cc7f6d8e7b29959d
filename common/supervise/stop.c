/* Ending a run from outside. */
#include <signal.h>
#include <sys/param.h>

#include "supervise/supervisor.h"

void supervisor_kill(struct supervisor *supervisor)
{
    pause_end(supervisor);
    jail_request(&supervisor->jail, REQUEST_SIGNAL_EVERYONE, SIGKILL);
    supervisor->kill_at = NEVER;
    supervisor->abandon_at = MIN(supervisor->abandon_at, deadline_in(INIT_GRACE));
}

bool set_limit_verdict(struct supervisor *supervisor, enum verdict verdict)
{
    if (supervisor->limited)
        return false;
    supervisor->limited = true;
    supervisor->outcome.ending.verdict = verdict;
    return true;
}
